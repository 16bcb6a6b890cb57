"""`edged backbone`: install, show or remove the pretrained network."""

import argparse
from pathlib import Path

from edged.errors import EdgedError

_RELOAD = "A running daemon notices when it is reloaded or restarted."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no action, it says whether the backbone is installed, and exits 1 if not."
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    install = actions.add_parser("install", help="download the backbone (4 MB) and convert it")
    install.add_argument(
        "--from",
        dest="source",
        type=Path,
        metavar="FILE",
        help="convert this PyTorch checkpoint of mn04_as, and download nothing",
    )
    remove = actions.add_parser("remove", help="delete the installed backbone")
    actions.add_parser("sounds", help="list the names that [sounds] listen takes")
    for action in (install, remove):
        action.add_argument(
            "--system",
            action="store_true",
            help="use the place beside the program, where the service and every user find it",
        )


def run(args: argparse.Namespace) -> int:
    from edged.model.backbone import installed

    if args.action is None:
        return _show()
    if args.action == "sounds":
        return _list_sounds()
    target = installed.program_path() if args.system else installed.user_path()
    if args.action == "install":
        from edged.model.backbone.install import install

        install(target, args.source)
        print(f"The backbone is installed in {target}. {_RELOAD}")
    elif target.exists():
        target.unlink()
        print(f"Removed {target}. {_RELOAD}")
        if other := installed.find():
            print(f"Another copy is still installed, in {other}.")
    elif other := installed.find():
        command = "edged backbone remove" if args.system else "edged backbone remove --system"
        raise EdgedError(f"the backbone is in {other}. To remove that, run `{command}`.")
    else:
        print("The backbone is not installed.")
    return 0


def _show() -> int:
    from edged.model.backbone import installed

    path = installed.find()
    if path is None:
        print(
            "The backbone is not installed. Scenes work without it, but less well, and `loud` is "
            "the only sound. To download it (4 MB), run `edged backbone install`."
        )
        return 1
    print(f"The backbone is installed in {path}, with the digest {installed.load().sha256[:12]}.")
    return 0


def _list_sounds() -> int:
    from edged.analysers.sounds.names import DEFAULT_SOUNDS
    from edged.model.backbone.layout import class_names

    print(*DEFAULT_SOUNDS, *sorted(class_names()), sep="\n")
    return 0
