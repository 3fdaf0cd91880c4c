"""The service notes its settings in the data folder, so that a command on that folder works with the same ones."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from dustcast.settings.current import CurrentSettings
from dustcast.settings.load import Settings, load_settings, read_table, read_variables, settings_of
from dustcast.settings.site import SiteSettings
from dustcast.settings.tables import Table, merge, without_secrets
from dustcast.store.blobs import whole_file
from dustcast_models.errors import DustcastError

FILE = "service-settings.json"
# These are noted as null, so that a command knows that it lacks them. Other secrets are just left out.
_NEEDED_SECRETS = ("redis_url", "storage_url", "webhooks")


class _Note(BaseModel):
    """`table` is what is in force of the file `config`."""

    config: Path | None
    table: Table
    variables: Table


class SettingsNoter:
    """Each call brings the note up to date."""

    def __init__(self, current: CurrentSettings) -> None:
        self._current = current
        self._noted: Table | None = None

    def __call__(self) -> None:
        current, table = self._current, self._current.table
        if table is not self._noted:
            note = _Note(config=current.config, table=_public(table), variables=_public(read_variables()))
            with whole_file(current.settings.data_dir / FILE, 0o600) as file:
                file.write(note.model_dump_json(indent=1).encode())
            self._noted = table


def command_settings(config: Path | None, data_dir: Path | None = None) -> tuple[Settings, set[str]]:
    """The service's own, unless `config` is another file. Also gives the secret settings that only the service has."""
    settings = load_settings(config, data_dir=data_dir)
    note = _read_note(settings.data_dir, needed=config is None)
    if note is None or (config and not (note.config and config.resolve() == note.config.resolve())):
        return settings, set()

    if config and note.variables == _public(read_variables()):
        return settings, set()

    def like_the_service(table: Table) -> tuple[Settings, set[str]]:
        table = merge(table, note.variables)
        known = {name: value for name, value in table.items() if value is not None}
        found = settings_of(known, note.config, data_dir=settings.data_dir)
        return found, {name for name in table.keys() - known.keys() if not getattr(found, name)}

    if config:
        return like_the_service(read_table(config))
    # Like the service, it passes over a file that has been emptied, removed or badly edited.
    with suppress(DustcastError):
        if table := read_table(note.config):
            return like_the_service(table)
    return like_the_service(note.table)


def restore_note(data_dir: Path, saved: bytes) -> None:
    """Gives a restored folder the settings of the backup, but neither the old file nor the old Redis and storage."""
    with suppress(ValidationError, FileExistsError):
        note = _Note.model_validate_json(saved)
        note.config = None
        for table in (note.table, note.variables):
            for name in ("redis_url", "storage_url"):
                table.pop(name, None)
        with whole_file(data_dir / FILE, 0o600, replace=False) as file:
            file.write(note.model_dump_json(indent=1).encode())


def _read_note(data_dir: Path, *, needed: bool) -> _Note | None:
    try:
        return _Note.model_validate_json((data_dir / FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValidationError:
        if needed:
            raise DustcastError(f"{data_dir / FILE} is damaged; give --config, or start the service") from None
        return None


def _public(table: Table) -> Table:
    public = without_secrets(table, Settings) | {name: None for name in _NEEDED_SECRETS if table.get(name)}
    if "defaults" in table:
        public["defaults"] = without_secrets(table["defaults"], SiteSettings)
    if "sites" in table:
        public["sites"] = {site: without_secrets(own, SiteSettings) for site, own in table["sites"].items()}
    return public
