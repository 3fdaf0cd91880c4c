"""`dustcast webhooks`: try the receivers, and see and resend what failed."""

from typing import Annotated

import typer

from dustcast.cli.options import Opened, with_redis, with_runtime

app = typer.Typer(
    name="webhooks", help="Try the webhooks, and list and resend failed deliveries.", no_args_is_help=True
)

Name = Annotated[str | None, typer.Option("--webhook", help="Only the webhook of this name.")]


@app.command("secret")
def make_secret() -> None:
    """Print a new signing secret."""
    from dustcast.settings.webhooks import new_secret

    typer.echo(new_secret())


@app.command()
@with_runtime
def sample(runtime: Opened, name: Name = None) -> None:
    """Send a sample alert to each webhook now, and say what it answered."""
    from dustcast.delivery.records import choose
    from dustcast.delivery.sample import send_samples

    webhooks = choose(runtime.settings.webhooks, name)
    results = send_samples(webhooks, runtime.settings.defaults, runtime.clock)
    for webhook, result in zip(webhooks, results, strict=True):
        typer.echo(f"{webhook.label}: {result.error or 'delivered'}")
    if any(result.error for result in results):
        raise typer.Exit(1)


@app.command("list")
@with_redis
def list_webhooks(runtime: Opened) -> None:
    """Show each webhook, and what waits for it."""
    from dustcast.core.render.tables import Table, print_table
    from dustcast.delivery.records import choose, statuses

    found = statuses(runtime.outbox, choose(runtime.settings.webhooks, None))
    rows = [
        [
            *(each.name, each.kind, each.delivered, each.failed, each.pending, round(each.oldest_pending_seconds)),
            "off after 410 Gone" if each.gone else each.last_error or "",
        ]
        for each in found
    ]
    print_table(Table(["webhook", "kind", "delivered", "failed", "pending", "oldest (s)", "trouble"], rows))


@app.command()
@with_redis
def failed(
    runtime: Opened, name: Name = None, limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 50
) -> None:
    """List the deliveries that were given up, newest first."""
    from dustcast.delivery.records import failures, statuses

    found = failures(runtime.outbox, runtime.settings.webhooks, name, limit)
    for each in found:
        about = each.type if each.site is None else f"{each.type} at {each.site!r}"
        typer.echo(f"{each.id}  {each.webhook}  {each.failed_at:%Y-%m-%d %H:%M}Z  {about}")
        typer.echo(f"  {each.error}; attempts: {each.attempts}{'; superseded' if each.superseded else ''}")
    if not found:
        typer.echo("No delivery has been given up.")
    for queue in statuses(runtime.outbox, runtime.settings.webhooks):
        if queue.last_error and name in (None, queue.name):
            typer.echo(f"{queue.name} has {queue.pending} still being tried: {queue.last_error}")


@app.command()
@with_redis
def resend(
    runtime: Opened,
    ids: Annotated[list[str] | None, typer.Argument(help="[default: all that later news has not superseded]")] = None,
    name: Name = None,
    to: Annotated[str | None, typer.Option(help="Send them to this webhook instead.")] = None,
) -> None:
    """Queue failed deliveries again.

    They keep their old ids, and their webhooks try again at once.
    """
    from dustcast.delivery import records

    count = records.resend(runtime.outbox, runtime.settings.webhooks, ids or [], name, to)
    typer.echo(f"Queued {count} again; the service sends them.")
