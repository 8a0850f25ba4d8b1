BEGIN TRANSACTION;
CREATE TABLE agent_ls_transcripts (id TEXT PRIMARY KEY, saved_at TEXT NOT NULL, markdown TEXT NOT NULL);
INSERT INTO "agent_ls_transcripts" VALUES('talk','2026-12-25 15:47:19','# agent-ls transcript (format 1, conversation 20261225-154718-6896)

## You (2026-12-25 15:47:18+00:00)

Change a.txt

### Note

The files that the last answer changed stay as they are. /undo takes back both answers.

## Agent

Changed.
');
COMMIT;
