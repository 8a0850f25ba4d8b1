"""Which model is in use, and choosing one on the first run."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Coroutine

from agent_ls.errors import AgentError, UsageError, os_reason
from agent_ls.models.local import catalog
from agent_ls.models.local.source import ModelSource
from agent_ls.ports import Model, NobodyToAsk, ReportProgress
from agent_ls.settings import Settings, is_local_model, remember_model
from agent_ls.store.home import Home

Ask = Callable[[str, list[str]], Awaitable[str | None]]
Warn = Callable[[str], None]

_QUESTION = "Which model should agent-ls use? It runs on this machine. You can also give a path or a hub repository."


def is_local_file(name: str | None) -> bool:
    """A server may call its model `x.gguf` too, so the name alone says nothing."""
    return is_local_model(name) and os.path.exists(os.path.expanduser(name or ""))


class ModelSelection:
    _background: asyncio.Task[None] | None = None

    def __init__(self, settings: Settings, home: Home) -> None:
        self._settings, self._home = settings, home
        self.current: Model | None = self._open(settings.model) if settings.model or settings.is_remote else None

    async def ready(self, report: ReportProgress, ask: Ask, warn: Warn) -> Model:
        while self.current is None:
            await self._choose(report, ask, warn)
        await self.current.prepare(report)
        return self.current

    async def switch(self, name: str, report: ReportProgress) -> Model:
        """The old model stays if the new one fails to load."""
        model = self._open(name)
        try:
            await model.prepare(report)
        except BaseException:
            await model.close()
            raise
        old, self.current = self.current, model
        await self._retire(old)
        return model

    def in_background(self, work: Callable[[Model], Coroutine[None, None, None]]) -> None:
        """Unless such work is going on already. It is stopped before its model is closed."""
        if self.current and (self._background is None or self._background.done()):
            self._background = asyncio.create_task(work(self.current))

    async def offered(self) -> dict[str, str]:
        """The names that `switch` is known to take, each with a description."""
        from agent_ls.models.openai_compat import OpenAICompatible

        if isinstance(self.current, OpenAICompatible):
            return dict.fromkeys(await self.current.offered_names(), "")
        return {offer.model: offer.label for offer in await asyncio.to_thread(catalog.offers, self._home.models)}

    def none_chosen(self) -> UsageError:
        offers = "".join(
            f"\n  --model {offer.model}\n      {offer.label}" for offer in catalog.offers(self._home.models)
        )
        return UsageError(f"No model is chosen. Give --base-url for a server, or one of these:{offers}")

    async def close(self) -> None:
        await self._retire(self.current)

    async def _retire(self, model: Model | None) -> None:
        if self._background:
            self._background.cancel()
            await asyncio.wait([self._background])
        if model:
            await model.close()

    def _open(self, name: str | None) -> Model:
        if self._settings.is_remote and (name == self._settings.model or not is_local_file(name)):
            from agent_ls.models.openai_compat import OpenAICompatible

            return OpenAICompatible(self._settings.model_copy(update={"model": name}))
        from agent_ls.models.local.model import LocalModel

        return LocalModel(ModelSource.parse(name or "", self._home.models), self._settings, self._home.model_states)

    async def _choose(self, report: ReportProgress, ask: Ask, warn: Warn) -> None:
        offers = {offer.label: offer for offer in await asyncio.to_thread(catalog.offers, self._home.models)}
        try:
            answer = await ask(_QUESTION, list(offers))
        except NobodyToAsk:
            answer = None
        if not answer:
            raise self.none_chosen()
        name = offers[answer].model if answer in offers else answer
        try:
            await self.switch(name, report)
        except AgentError as error:
            warn(str(error))
            return
        try:
            if not self._settings.no_save:
                remember_model(self._home, str(ModelSource.parse(name, self._home.models).path or name))
        except OSError as error:
            warn(f"The choice could not be stored in {self._home.settings_file}: {os_reason(error)}.")
