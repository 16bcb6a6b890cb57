"""`edged fleet`: sign and roll out models, watch the devices, and collect what they were taught."""

import argparse
import math
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from edged.base import folders
from edged.base.text import printable, table
from edged.daemon.config.load import load_config
from edged.errors import EdgedError, UsageError
from edged.fleet import keys
from edged.fleet.collect import REPLACED_FOLDER, collect
from edged.fleet.desk import Desk, open_desk
from edged.fleet.release import EVERYONE, Release
from edged.fleet.rollout import Rollout, read_model
from edged.fleet.settings import check_group
from edged.fleet.survey import DeviceStatus, survey

RECEIPTS_FOLDER = "fleet-releases"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(metavar="ACTION", required=True)

    def add(action: object, name: str, summary: str) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary)
        command.set_defaults(action=action)
        if action is not _keygen:
            command.add_argument("--broker", metavar="URL", help="such as mqtt://broker.local")
            command.add_argument(
                "--config", metavar="FILE", help="a config whose [mqtt] table has the login"
            )
        if action in (_publish, _rollback):
            command.add_argument("--group", metavar="NAME", help='the group (default: "default")')
        return command

    command = add(_keygen, "keygen", "make the key pair that signs a fleet's models")
    command.add_argument("--out", metavar="DIR", type=Path, required=True, help="where to put it")

    command = add(_publish, "publish", "sign a model, and leave it on the broker for a group")
    command.add_argument("model_file", metavar="MODEL", type=Path, help="the model's file")
    command.add_argument(
        "--key", metavar="FILE", type=Path, required=True, help="the private key, fleet.key"
    )
    command.add_argument(
        "--share",
        metavar="PERCENT",
        type=_percent,
        default=EVERYONE,
        help="release it to only this share of the group; publish again to widen that",
    )

    command = add(_rollback, "rollback", "take a group back to the model before")
    command.add_argument(
        "--key", metavar="FILE", type=Path, help="fleet.key (default: the one that last published)"
    )

    command = add(_status, "status", "list every device, and exit 1 if any needs attention")
    command.add_argument("--json", action="store_true", help="print the table as a JSON list")
    _add_wait(command)

    command = add(_collect, "collect", "copy the taught examples of devices with remote_control")
    command.add_argument(
        "devices", metavar="DEVICE", nargs="*", help="default: all that are online"
    )
    command.add_argument(
        "--out", metavar="DIR", type=Path, required=True, help="gets a folder for each device"
    )
    _add_wait(command)


def _add_wait(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--wait",
        metavar="SECONDS",
        type=_seconds,
        default=0.0,
        help="listen this long for devices, on a broker that gives wildcards no retained messages",
    )


def _percent(text: str) -> int:
    number = text.removesuffix("%")
    if not (number.isdecimal() and len(number) <= 3 and 1 <= int(number) <= EVERYONE):
        raise argparse.ArgumentTypeError("give a whole percentage from 1 to 100, such as 10")
    return int(number)


def _seconds(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise argparse.ArgumentTypeError("give a number of seconds, such as 70")
    return float(text)


def run(args: argparse.Namespace) -> int:
    status: int = args.action(args)
    return status


def _open(args: argparse.Namespace) -> AbstractContextManager[Desk]:
    settings = load_config(args).mqtt
    if not settings.url:
        raise UsageError("name the broker with --broker URL, or with mqtt.url in --config FILE.")
    return open_desk(settings)


def _rollout(desk: Desk, args: argparse.Namespace) -> Rollout:
    group = load_config(args).fleet.group if args.group is None else args.group
    check_group(group)
    return Rollout(desk, group, args.key, folders.state_folder(None) / RECEIPTS_FOLDER)


def _keygen(args: argparse.Namespace) -> int:
    keys.generate(args.out)
    print(f"{args.out / keys.PRIVATE_FILE} signs models. Keep it secret, and off the devices.")
    print(f"{args.out / keys.PUBLIC_FILE} goes on each device, as public_key_file in [fleet].")
    return 0


def _publish(args: argparse.Namespace) -> int:
    content, model = read_model(args.model_file)
    with _open(args) as desk:
        release = _rollout(desk, args).publish(content, model, args.share)
        if release.share == EVERYONE:
            print(f'Published {release.models[0]} to the group "{release.group}".')
        else:
            _describe_stage(release, [device.name for device in survey(desk)])
    print("`edged fleet status` shows which model each device runs.")
    return 0


def _describe_stage(release: Release, devices: list[str]) -> None:
    new, *earlier = release.models
    print(f'Published {new} to {release.share}% of the group "{release.group}".')
    print(f"The rest run {earlier[0] if earlier else 'their own models'}.")
    if reached := [printable(name) for name in devices if release.reaches(name)]:
        print(f"These devices get it, if they are in the group: {', '.join(reached)}.")
    else:
        print("No device that the broker knows is in that share. Widen it.")


def _rollback(args: argparse.Namespace) -> int:
    with _open(args) as desk:
        release = _rollout(desk, args).roll_back()
    target = release.models[0] if release.models else "each device's own model"
    print(f'The group "{release.group}" goes back to {target}.')
    return 0


def _status(args: argparse.Namespace) -> int:
    with _open(args) as desk:
        devices = survey(desk, args.wait)
    if args.json:
        print(msgspec.json.encode(devices).decode())
    if not devices:
        raise EdgedError(
            f"the broker {desk.address} shows no device under {desk.prefix}/. Check mqtt.prefix, "
            "and that this login may read there."
        )
    troubled = sum(bool(device.problems) for device in devices)
    if not args.json:
        print(_table(devices))
        online = sum(device.online for device in devices)
        print(f"\nDevices: {len(devices)}. Online: {online}. Needing attention: {troubled}.")
    return 1 if troubled else 0


def _table(devices: list[DeviceStatus]) -> str:
    columns: dict[str, list[object]] = {
        "device": [d.name for d in devices],
        "location": [", ".join(d.location.values()) for d in devices],
        "online": ["yes" if d.online else "no" for d in devices],
        "version": [d.version for d in devices],
        "model": [d.model for d in devices],
        "digest": [d.model_digest for d in devices],
        "origin": [d.model_origin for d in devices],
        "scene": [d.scene for d in devices],
        "backlog": [d.backlog for d in devices],
        "problems": [" ".join(d.problems) for d in devices],
    }
    if not any(device.location for device in devices):
        del columns["location"]
    cells = zip(*columns.values(), strict=True)
    rows = [["-" if cell is None else printable(cell) for cell in row] for row in cells]
    return table([list(columns), *rows], "".join(">" if c == "backlog" else "<" for c in columns))


def _collect(args: argparse.Namespace) -> int:
    failed = False
    with _open(args) as desk:
        known = {device.name: device for device in survey(desk, args.wait)}
        for name in args.devices:
            if not name.isprintable() or set(name) & set("/+#"):
                raise UsageError(f"{name!r} cannot be a device's name.")
        devices = list(dict.fromkeys(args.devices)) or [n for n in known if known[n].online]
        if not args.devices:
            for name in known.keys() - devices:
                print(f"{printable(name)}: it is offline, and is left out.")
        if not devices:
            raise EdgedError(f"no device under {desk.prefix}/ is online.")
        for result in collect(desk, devices, args.out):
            failed |= result.error is not None
            outcome = result.error or f"examples: {result.examples}, newly copied: {result.fetched}"
            if result.set_aside:
                outcome += f", gone from it and moved to {REPLACED_FOLDER}: {result.set_aside}"
            print(printable(f"{result.device}: {outcome}"), flush=True)
    return 1 if failed else 0
