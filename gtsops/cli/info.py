"""`gtsops info`."""

import typer


def info() -> None:
    """Say what was built, and which torch and GPUs are here."""
    import torch

    import gtsops

    build = gtsops.build_info()
    architectures = " ".join(map(str, build["cuda_archs"]))
    gpus = [
        "{} (compute capability {}.{})".format(
            torch.cuda.get_device_name(i), *torch.cuda.get_device_capability(i)
        )
        for i in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
    ]
    facts = {
        "gtsops": build["version"],
        "compiler": build["compiler"],
        "CPU kernels": f"{build['cpu']} (available: {', '.join(build['cpu_levels'])})",
        "CUDA kernels": f"{architectures} (toolkit {build['cuda_toolkit']})"
        if architectures
        else "not built",
        "torch": torch.__version__,
        "threads": torch.get_num_threads(),
        "GPU": ", ".join(gpus) or "none that torch can use",
    }
    for label, value in facts.items():
        typer.echo(f"{label:<14}{value}")
