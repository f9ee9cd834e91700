"""The rnnkit command."""

import argparse
import sys
from pathlib import Path

from . import __version__
from ._convert import convert


def main() -> int:
    parser = argparse.ArgumentParser(prog="rnnkit")
    parser.add_argument("--version", action="version", version=__version__)
    about = "List the recurrent layers of a model, and write some as a model file for C++."
    command = parser.add_subparsers(required=True, metavar="COMMAND").add_parser(
        "convert", help=about, description=about
    )
    command.add_argument(
        "model",
        metavar="MODEL",
        type=Path,
        help="an ONNX file, a PyTorch checkpoint or safetensors",
    )
    command.add_argument(
        "out",
        metavar="OUT.safetensors",
        type=Path,
        nargs="?",
        help="leave it out only to list them",
    )
    command.add_argument(
        "--layer",
        action="append",
        default=[],
        help="a number or a name from the list; repeat it for ONNX nodes that form a stack "
        "(default: all, if they form one)",
    )
    command.add_argument(
        "--cell", choices=["rnn_tanh", "rnn_relu"], help="what a checkpoint's vanilla RNN is"
    )
    command.add_argument(
        "--only-weights",
        action="store_true",
        help="write the weights even if the file will not compute what the model does",
    )
    command.add_argument("--force", action="store_true", help="replace OUT if it exists")
    arguments = parser.parse_args()
    try:
        convert(**vars(arguments))
    except (ValueError, OSError, ImportError) as error:
        print(f"rnnkit: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
