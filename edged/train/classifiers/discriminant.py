"""The default classifier."""

from collections.abc import Mapping

import numpy as np
from skl2onnx import to_onnx
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from edged.dsp.arithmetic import Array
from edged.train.classifiers import OPSETS, Classifier, Fitted, Task
from edged.train.examples import summaries


class Discriminant(Classifier, frozen=True):
    shrinkage: float = 0.2

    def fit(self, task: Task) -> Fitted:
        from skl2onnx.common.data_types import FloatTensorType

        x = summaries([w for clip in task.clips for w in clip.windows], list(task.plugins))
        y = [task.labels.index(clip.label) for clip in task.clips for _ in clip.windows]
        lda = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=self.shrinkage)
        estimator = make_pipeline(StandardScaler(), lda).fit(x, y)
        graph = to_onnx(
            estimator,
            initial_types=[("features", FloatTensorType([None, x.shape[1]]))],
            options={"zipmap": False},
            target_opset=OPSETS,
        )

        def predict(inputs: Mapping[str, Array]) -> Array:
            return np.asarray(estimator.predict_proba(inputs["features"])[0])

        return Fitted(graph, predict)
