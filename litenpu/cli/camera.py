"""Tune the camera of a running SoC, through litex_server."""

import argparse
import io
from pathlib import Path

from litenpu.camera.snapshot import held_picture, require_camera
from litenpu.camera.table import read_table, upload_table
from litenpu.errors import Error
from litenpu.files import write_atomically
from litenpu.progress import say
from litenpu.remote import CSR_CSV, HOST, PORT, RemoteLink


def add_arguments(parser: argparse.ArgumentParser) -> None:
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument(
        "--save", type=Path, metavar="FILE.png", help="save the frame that cam_snap has captured"
    )
    action.add_argument(
        "--table", type=Path, metavar="FILE", help="load register settings for cam_probe to write"
    )
    parser.add_argument("--host", default=HOST, help="litex_server's (default: this machine)")
    parser.add_argument("--port", type=int, default=PORT, help="(default: %(default)s)")
    parser.add_argument(
        "--csr-csv", default=CSR_CSV, help="the register map (default: %(default)s)"
    )


def execute(arguments: argparse.Namespace) -> None:
    if arguments.save and arguments.save.suffix.lower() != ".png":
        raise Error(f"a frame's name must end in .png, unlike {arguments.save}")
    entries = read_table(arguments.table) if arguments.table else []
    with RemoteLink(arguments.host, arguments.port, arguments.csr_csv) as link:
        require_camera(link)
        if arguments.table:
            upload_table(link, entries)
            say(f"Loaded {len(entries)} entries; cam_probe writes them to the sensor")
            return
        data = io.BytesIO()
        held_picture(link).save(data, "PNG")
    write_atomically(arguments.save, data.getvalue())
    say(f"Wrote {arguments.save}")
