"""The listener for HJ 212, and the monitor that may speak for a site."""

from typing import Annotated

from pydantic import Field, PositiveInt, SecretStr, field_validator

from dustcast.settings.section import Section

DEVICE_ID = r"[0-9A-Za-z_.:-]{1,64}"
FACTORY_PASSWORD = SecretStr("123456")


class Hj212Settings(Section):
    """With this table, the service also listens for dust monitors that speak HJ 212 over TCP."""

    port: int = Field(ge=0, le=65535)
    """The TCP port to listen on, such as 9212."""
    host: str | None = None
    """The address to listen on. By default it is the service's own `host`."""
    connections: PositiveInt = 10_000
    """The most connections to each API process. Beyond it, the oldest that has shown no password is closed, or else the
    new one."""
    idle_minutes: float = Field(default=90, gt=0)
    """How long a connection may go without a packet from a known monitor before it is closed."""


class Hj212Device(Section):
    """This goes in a site's `hj212`, and names the monitor that may write the site. Its units are the
    standard's, unless the site's `units` say otherwise."""

    mn: Annotated[str, Field(pattern=f"^{DEVICE_ID}$", coerce_numbers_to_str=True)]
    """The monitor's id, which it sends as `MN`."""
    password: SecretStr = Field(default=FACTORY_PASSWORD, max_length=64)
    """What it sends as `PW`. The default is 123456, with which monitors leave the factory."""
    key: SecretStr | None = None
    """Its SM4 key under the 2025 edition, as 16 characters or 32 hexadecimal digits. With a key, data that is not
    encrypted is refused."""

    @property
    def key_bytes(self) -> bytes | None:
        return _key_bytes(self.key.get_secret_value()) if self.key else None

    @field_validator("key")
    @classmethod
    def _check_key(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and len(_key_bytes(key.get_secret_value())) != 16:
            raise ValueError("an SM4 key is 16 characters, or 32 hexadecimal digits")
        return key


def _key_bytes(text: str) -> bytes:
    return bytes.fromhex(text) if len(text) == 32 else text.encode()
