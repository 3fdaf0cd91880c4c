"""dustcast serve"""

from typing import Annotated, Literal

import typer

from dustcast.cli.options import Config, DataDir, Host, Port

app = typer.Typer()

Role = Literal["all", "api", "worker"]


@app.command()
def serve(
    config: Config = None,
    data_dir: DataDir = None,
    host: Host = None,
    port: Port = None,
    role: Annotated[Role, typer.Option(help="Which part to run, when scaling out.")] = "all",
) -> None:
    """Run the API, scheduler, delivery and console."""
    from dustcast.core.logs import start_logging
    from dustcast.operations.runtime import Runtime
    from dustcast.server.serve import serve
    from dustcast.settings.load import load_settings

    start_logging()
    serve(Runtime(load_settings(config, data_dir=data_dir, host=host, port=port), config=config), role)
