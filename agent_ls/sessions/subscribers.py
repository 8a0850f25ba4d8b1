"""The subscribers that follow one conversation."""

from dataclasses import dataclass, field, replace

from agent_ls.agent.conversation import Conversation
from agent_ls.agent.system_prompt import SystemPrompt
from agent_ls.protocol.events import Compacted, Entry
from agent_ls.store.memory import Memory
from agent_ls.store.transcript_format import TranscriptRenderer
from agent_ls.store.transcripts import TranscriptFile


@dataclass
class LiveTranscript:
    """It writes the conversation to the file that `--transcript` names."""

    file: TranscriptFile
    conversation: Conversation
    renderer: TranscriptRenderer = field(default_factory=TranscriptRenderer)

    def hear(self, entry: Entry) -> None:
        if problem := self.file.append(self.conversation.id, self.renderer.render(entry.event)):
            self.conversation.warnings.append(problem)


@dataclass
class MemoRefresher:
    """A compaction may drop news of the memory. The model reads its prompt anew then, so the memos go there."""

    system: SystemPrompt
    memory: Memory

    def hear(self, entry: Entry) -> None:
        if isinstance(entry.event, Compacted):
            memos, _ = self.memory.read()
            self.system.instructions = replace(self.system.instructions, memos=memos)
            self.system.news.clear()
