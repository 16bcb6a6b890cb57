"""The offline companion: the only importer of scikit-learn and skl2onnx."""
