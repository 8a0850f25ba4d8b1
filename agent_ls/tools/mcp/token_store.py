"""Keeps one server's OAuth tokens, and has each of them masked from the moment it is seen."""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from mcp.client.oauth import FileOAuthStore, InMemoryOAuthStore, OAuthStore, StoreKey

from agent_ls.errors import StoreError, os_errors_as
from agent_ls.store.home import make_private_folder
from agent_ls.workspace.secrets import Secrets

_SECRET_FIELDS = ("access_token", "refresh_token", "id_token", "client_secret", "registration_access_token")


class TokenStore:
    """Without a place it keeps them in memory. Stored ones stay unused then, since a refresh would use them up."""

    def __init__(self, place: Path | None, url: str, secrets: Secrets) -> None:
        self._folder = place / hashlib.sha256(url.encode()).hexdigest()[:24] if place else None
        self._store: OAuthStore = (
            FileOAuthStore(self._folder, encryption_key=None) if self._folder else InMemoryOAuthStore()
        )
        self._secrets = secrets

    async def get(self, key: StoreKey, /) -> str | None:
        if self._folder and not self._folder.exists():  # Looking would create it, and most servers need none.
            return None
        value = await self._store.get(key)
        self._learn(value)
        return value

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        self._learn(value)
        if self._folder:
            make_private_folder(self._folder.parent)
        return await self._store.compare_and_set(key, expected, value, ttl)

    def erase(self) -> None:
        if self._folder is None:
            self._store = InMemoryOAuthStore()
        elif self._folder.exists():
            with os_errors_as(StoreError, f"Cannot delete {self._folder}"):
                shutil.rmtree(self._folder)

    def _learn(self, value: str | None) -> None:
        def learn_fields(fields: dict[str, Any]) -> None:
            for name in _SECRET_FIELDS:
                if isinstance(fields.get(name), str):
                    self._secrets.learn_key(name, fields[name])

        if value:
            json.loads(value, object_hook=learn_fields)
