--- Folds a conversation's events into the items that the chat shows.

---@class agent_ls.Item
---@field kind "prompt"|"reply"|"reasoning"|"tool"|"notice"|"approval"|"ask"
---@field seq? integer Of its latest event.
---@field turn? string
---@field text? string For a tool, its live output.
---@field event? table The event that began it.
---@field outcome? table A tool's `tool_result` or `tool_cancelled`.
---@field code_blocks? table[]
---@field expanded? boolean
---@field page? agent_ls.Page Its drawing; cleared when the item changes.

---@class agent_ls.Transcript
---@field items agent_ls.Item[]
---@field had_question? boolean
---@field private streaming table<string, table<string, agent_ls.Item>> By turn, since turns interleave, then by kind.
---@field private calls table<string, agent_ls.Item>
local Transcript = {}
Transcript.__index = Transcript

local MAX_LIVE_OUTPUT = 50000
local ENDINGS = { cancelled = "Stopped.", refusal = "The model refused." }

Transcript.RUNS_A_PROGRAM = { run_command = true, run_check = true, hand_over = true }

function Transcript.new()
  return setmetatable({ items = {}, streaming = {}, calls = {} }, Transcript)
end

---@private
---@return agent_ls.Item
function Transcript:add(kind, entry)
  local item = { kind = kind, seq = entry.seq, turn = entry.turnId, event = entry.event, text = entry.event.text or "" }
  table.insert(self.items, item)
  return item
end

--- A remark of the plugin's own. It is gone after the next snapshot.
---@param level "info"|"warning"|"error"
---@param text string
function Transcript:remark(level, text)
  self:add("notice", { event = { level = level, text = text } })
end

local function stream(kind)
  return function(self, event, entry)
    local parts = self.streaming[entry.turnId or ""] or {}
    self.streaming[entry.turnId or ""] = parts
    local item = parts[kind]
    if item then
      item.text, item.seq, item.page = item.text .. event.text, entry.seq, nil
    else
      parts[kind] = self:add(kind, entry)
    end
  end
end

local function finish_call(self, event, entry)
  local item = self.calls[event.callId] or self:add("tool", entry)
  item.outcome, item.page, self.calls[event.callId] = event, nil, nil
end

---@type table<string, fun(self: agent_ls.Transcript, event: table, entry: table)>
local folds = {
  text_delta = stream("reply"),
  reasoning_delta = stream("reasoning"),
  tool_result = finish_call,
  tool_cancelled = finish_call,
}

function folds:turn_started(event, entry)
  if event.text ~= "" or event.attachments then
    self:add("prompt", entry)
  end
end

function folds:code_blocks(event, entry)
  local item = vim.tbl_get(self.streaming, entry.turnId or "", "reply")
  if item then
    item.code_blocks, item.page = event.blocks, nil
  end
end

function folds:reply_ended(_, entry)
  self.streaming[entry.turnId or ""] = nil
end

function folds:tool_started(event, entry)
  self.calls[event.callId] = self:add("tool", entry)
end

function folds:tool_output(event)
  local item = self.calls[event.callId]
  if item then
    item.text, item.page = (item.text .. event.text):sub(-MAX_LIVE_OUTPUT), nil
  end
end

function folds:notice(_, entry)
  self:add("notice", entry)
end

function folds:phase_changed(event, entry)
  local notice = { level = event.phase == "blocked" and "warning" or "info", text = "◆ " .. event.text }
  self:add("notice", { seq = entry.seq, turnId = entry.turnId, event = notice })
end

function folds:user_message()
  self.had_question = true
end

function folds:ask_resolved(event, entry)
  if event.markdown then
    local said = event.markdown .. "\n\n> " .. (event.answer or "No answer.")
    self:add("reply", { seq = entry.seq, turnId = entry.turnId, event = { text = said } })
  end
end

function folds:turn_ended(event, entry)
  self.streaming[entry.turnId or ""] = nil
  if ENDINGS[event.stopReason] then
    self:add("notice", { seq = entry.seq, event = { level = "warning", text = ENDINGS[event.stopReason] } })
  end
end

function folds:rewound(event, entry)
  self.items = vim.tbl_filter(function(item)
    return (item.seq or 0) < event.toSeq or item.turn == entry.turnId
  end, self.items)
end

---@param entry { seq: integer, turnId?: string, event: table }
function Transcript:apply(entry)
  local fold = folds[entry.event.type]
  if fold then
    fold(self, entry.event, entry)
  end
end

--- The server has gone, so no running call will report.
function Transcript:abandon_calls()
  for id in pairs(self.calls) do
    finish_call(self, { type = "tool_cancelled", callId = id, reason = "The server stopped." })
  end
end

---@return string[]
function Transcript:prompts()
  return vim
    .iter(self.items)
    :map(function(item)
      return item.kind == "prompt" and item.text or nil
    end)
    :totable()
end

return Transcript
