"""The base of the seeded state machines, which cannot use pytest's fixtures."""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

from hypothesis.stateful import RuleBasedStateMachine

from tests.support.model_server import ModelServer


class ServiceMachine(RuleBasedStateMachine):
    """Each run has an empty project, a home and a scripted model of its own. A subclass opens `self.user`."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.root, self.home = self.folder / "project", self.folder / "home"
        self.root.mkdir()
        self.environment = mock.patch.dict(os.environ, AGENT_LS_HOME=str(self.home))
        self.environment.start()
        self.runner, self.model = asyncio.Runner(), ModelServer()

    def teardown(self):
        self.runner.run(self.user.close())
        self.runner.close()
        self.model.stop()
        self.environment.stop()
        shutil.rmtree(self.folder)
