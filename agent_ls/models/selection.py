"""Keeps track of the model in use, and has the user choose one on the first run."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace

from agent_ls.errors import AgentError, DownloadRefused, UsageError, os_reason
from agent_ls.models import hosted
from agent_ls.models.endpoint import Endpoint, endpoint_for
from agent_ls.models.local import catalog
from agent_ls.models.local.source import HUB_LINK, ModelSource
from agent_ls.models.remote.failures import DefaultGone
from agent_ls.ports import IN_PROCESS, Model, NobodyToAsk, ReportProgress
from agent_ls.protocol.base import Reasoning
from agent_ls.providers import LOCAL
from agent_ls.settings import Settings, remember_setting
from agent_ls.settings.values import checked_url
from agent_ls.store.home import Home

Ask = Callable[[str, list[str] | None], Awaitable[str | None]]
Warn = Callable[[str], None]

ROOMY_WINDOW = 8192
_QUESTION = (
    "Which model should agent-ls use? You can also give a path or a hub repository, to run on this machine, "
    "or the address of your own server."
)


class ModelSelection:
    _background: asyncio.Task[None] | None = None

    def __init__(self, settings: Settings, home: Home) -> None:
        self._settings = settings
        self._home = home
        self.current: Model | None = None
        self.switched_to: str | None = None
        """With this name, another process finds the model that the user has switched to."""
        self._unavailable: set[str] = set()
        self._chosen_name = settings.model
        self._endpoint = endpoint_for(settings, settings.model)
        if self._endpoint or settings.model:
            self.current = self._open(settings.model or "", self._endpoint)

    async def ready(self, report: ReportProgress, ask: Ask, warn: Warn) -> Model:
        while self.current is None:
            await self._choose(report, ask, warn)
        try:
            await self.current.prepare(report)
        except DefaultGone as gone:
            return await self._choose_a_successor(gone, report, ask, warn)
        return self.current

    async def switch(self, name: str, report: ReportProgress) -> Model:
        """The old model stays if the new one fails to load."""
        is_local_now = bool(self.current and not self._endpoint)
        endpoint = endpoint_for(self._settings, name, self._endpoint, is_local_now=is_local_now)
        model = self._open(name, endpoint)
        try:
            await model.prepare(report)
        except BaseException:
            await model.close()
            raise
        await self._replace(model, name, endpoint)
        return model

    async def use(self, name: str) -> None:
        """Takes a name from `switched_to`. The model is not loaded until it is needed."""
        endpoint = endpoint_for(self._settings, name)
        await self._replace(self._open(name, endpoint), name, endpoint)

    @property
    def window(self) -> int | None:
        return self.current.info.window if self.current else self._settings.ctx_size

    @property
    def has_room(self) -> bool:
        """Such a model gets the full prompt. One in-process pays for each token, and so does one with a tiny window."""
        is_on_a_server = self.current is not None and self.current.info.location != IN_PROCESS
        return is_on_a_server and (self.window or ROOMY_WINDOW) >= ROOMY_WINDOW

    @property
    def why_blind(self) -> str | None:
        info = self.current.info if self.current else None
        return f"{info.name} cannot see images." if info and info.is_blind else None

    @property
    def is_small(self) -> bool:
        return self.current is not None and self.current.info.is_small

    @property
    def reasoning(self) -> Reasoning | None:
        return self._settings.reasoning

    def set_reasoning(self, level: Reasoning | None) -> None:
        """The level holds for the model in use, and for those after it."""
        self._settings = self._settings.model_copy(update={"reasoning": level})
        if self.current:
            self.current.reasoning = level

    def in_background(self, work: Callable[[Model], Coroutine[None, None, None]], *, is_urgent: bool = False) -> None:
        """Starts the work, unless such work is going on and this is not urgent. It ends before its model is closed."""
        if self._background and is_urgent:
            self._background.cancel()
        if self.current and (is_urgent or self._background is None or self._background.done()):
            self._background = asyncio.create_task(work(self.current))

    async def offered(self) -> dict[str, str]:
        """Returns the names that `switch` is known to take, each with a description."""
        from agent_ls.models.remote.model import RemoteModel

        if isinstance(self.current, RemoteModel):
            return dict.fromkeys(await self.current.offered_names(), "")
        return {offer.model: offer.label for offer in await asyncio.to_thread(self._offers)}

    def none_chosen(self) -> UsageError:
        options = [(f"--model {offer.model}", offer.label) for offer in catalog.offers(self._home.models)]
        options += [(f"--provider {name}", offer.label) for name, offer in hosted.offers(self._settings).items()]
        if not self._settings.is_local_only:
            options.append(("--base-url URL", "a server of your own"))
        listed = "".join(f"\n  {flag}\n      {label}" for flag, label in options)
        return UsageError(f"No model is chosen. Choose once in agent-ls --repl, or give one of these:{listed}")

    async def close(self) -> None:
        await self._retire(self.current)

    async def _replace(self, model: Model, name: str, endpoint: Endpoint | None) -> None:
        old, self.current = self.current, model
        self._endpoint = endpoint
        provider, name = (
            (endpoint.provider.name, endpoint.model) if endpoint else (LOCAL, name.removeprefix(f"{LOCAL}:"))
        )
        self.switched_to = f"{provider}:{name}"
        await self._retire(old)

    async def _retire(self, model: Model | None) -> None:
        if self._background:
            self._background.cancel()
            await asyncio.wait([self._background])
        if model:
            await model.close()

    def _open(self, name: str, endpoint: Endpoint | None) -> Model:
        if endpoint:
            from agent_ls.models.remote.model import RemoteModel

            return RemoteModel(endpoint, self._settings)
        from agent_ls.models.local.model import LocalModel

        return LocalModel(ModelSource.parse(name, self._home.models), self._settings, self._home)

    def _offers(self) -> list[catalog.Offer]:
        return [*catalog.offers(self._home.models), *hosted.offers(self._settings).values()]

    async def _choose(self, report: ReportProgress, ask: Ask, warn: Warn) -> None:
        listed = await asyncio.to_thread(self._offers)
        offers = {offer.label: offer for offer in listed if offer.model not in self._unavailable}
        try:
            answer = await ask(_QUESTION, list(offers) or None)
        except NobodyToAsk:
            raise self.none_chosen() from None
        if not answer:
            raise UsageError("No model is chosen. Your next message asks again.")
        by_provider = {provider: offer.model for provider, offer in hosted.offers(self._settings).items()}
        name = offers[answer].model if answer in offers else by_provider.get(answer.lower(), answer)
        try:
            if name in by_provider.values():  # The name is known to be good, so a failing network does not undo it.
                endpoint = endpoint_for(self._settings, name)
                self.current = self._open(name, endpoint)
                self._endpoint = endpoint
            elif _is_an_address(name):
                await self._switch_to_a_server(name, report)
            else:
                await self.switch(name, report)
        except DownloadRefused as error:
            self._unavailable.add(name)
            warn(f"{error} Choose another.")
        except AgentError as error:
            warn(str(error))
        else:
            self._chosen_name = name
            if not self._settings.no_save:
                self._remember(name, warn)

    async def _switch_to_a_server(self, url: str, report: ReportProgress) -> None:
        if self._settings.is_local_only:
            raise UsageError("agent-ls was told to stay local, so it does not use a server.")
        try:
            url = checked_url(url)
        except ValueError as error:
            raise UsageError(f"{url} cannot be used: {error}.") from error
        settings = self._settings.model_copy(update={"base_url": url})
        await _require_models(settings)
        before, self._settings = self._settings, settings
        try:
            await self.switch("", report)
        except BaseException:
            self._settings = before
            raise

    async def _choose_a_successor(self, gone: DefaultGone, report: ReportProgress, ask: Ask, warn: Warn) -> Model:
        assert self._endpoint
        provider = self._endpoint.provider
        try:
            answer = await ask(f"{gone.problem} Which model should agent-ls use?", gone.names)
        except NobodyToAsk:
            answer = None
        if not answer:
            raise UsageError(str(gone))
        name = f"{provider.name}:{answer.removeprefix(f'{provider.name}:')}"
        model = await self.switch(name, report)
        # After `--provider` alone, the stored model may be another provider's, and must stay.
        if self._chosen_name == f"{provider.name}:{provider.model}" and not self._settings.no_save:
            self._remember(name, warn)
        else:
            warn(f"Give --model {name} to use it without this question.")
        return model

    def _remember(self, name: str, warn: Warn) -> None:
        try:
            path = None if self._endpoint else ModelSource.parse(name, self._home.models).path
            remember_setting(self._home, "base_url" if _is_an_address(name) else "model", str(path or name))
        except OSError as error:
            warn(f"The choice could not be stored in {self._home.settings_file}: {os_reason(error)}.")


def _is_an_address(answer: str) -> bool:
    return answer.lower().startswith(("http://", "https://")) and not answer.startswith(HUB_LINK)


async def _require_models(settings: Settings) -> None:
    """Any page answers a request. Code must not go to one that a user has pasted by mistake."""
    from agent_ls.models.remote.model import RemoteModel

    endpoint = endpoint_for(settings, None)
    assert endpoint
    model = RemoteModel(replace(endpoint, key=""), settings)
    try:
        if not await model.offered_names():
            raise UsageError(f"{settings.base_url} lists no models. If it needs a key, give it with --base-url.")
    finally:
        await model.close()
