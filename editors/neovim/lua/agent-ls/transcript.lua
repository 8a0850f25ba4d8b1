--- Folds a conversation's events into the items that the chat shows.

---@class agent_ls.Item
---@field id string The same live and in a snapshot.
---@field kind "prompt"|"reply"|"reasoning"|"tool"|"notice"|"ending"|"approval"|"ask"
---@field seq? integer Of its latest event.
---@field turn? string
---@field text? string For a tool, its live output.
---@field level? "info"|"warning"|"error"
---@field event? table The event that began it.
---@field summary? string
---@field outcome? table A tool's `tool_result` or `tool_cancelled`.
---@field code_blocks? table[]
---@field usage? agent_ls.Usage What the turn has used, if this is its last item.
---@field open? boolean More of it may come.
---@field taken_back? boolean
---@field expanded? boolean
---@field page? agent_ls.Page Its drawing; cleared when the item changes.

---@class agent_ls.Transcript
---@field items agent_ls.Item[]
---@field had_question? boolean
---@field private turns table<string, { count: integer, last?: agent_ls.Item, slots: table<string, agent_ls.Item> }>
local Transcript = {}
Transcript.__index = Transcript

local MAX_LIVE_OUTPUT = 50000
local ENDINGS = { cancelled = "Stopped.", refusal = "The model refused." }

function Transcript.new()
  return setmetatable({ items = {}, turns = {} }, Transcript)
end

--- Each turn has a slot for its reply, one for its reasoning, and one for each running call.
local function turn_of(self, entry)
  local id = entry.turnId or ""
  self.turns[id] = self.turns[id] or { count = 0, slots = {} }
  return self.turns[id]
end

---@return agent_ls.Item
local function add(self, entry, kind, text, level)
  local turn = turn_of(self, entry)
  turn.count = turn.count + 1
  -- The id is not made from `seq`, because joined deltas have only that of the last one.
  local id = ("%s/%d"):format(entry.turnId or "", turn.count)
  local item = { id = id, kind = kind, seq = entry.seq, turn = entry.turnId, event = entry.event }
  item.text, item.level = text, level
  table.insert(self.items, item)
  turn.last = item
  return item
end

--- Adds text to the item in the slot, and first begins one if the slot is empty.
---@return agent_ls.Item
local function extend(self, entry, slot, kind, text)
  local slots = turn_of(self, entry).slots
  local item = slots[slot] or add(self, entry, kind, "")
  item.text, item.seq, item.open, item.page = item.text .. text, entry.seq, true, nil
  slots[slot] = item
  return item
end

---@param names? string[] All of the turn's slots if left out.
local function close(turn, names)
  for _, name in ipairs(names or vim.tbl_keys(turn.slots)) do
    local item = turn.slots[name]
    if item then
      item.open, item.page, turn.slots[name] = nil, nil, nil
    end
  end
end

--- A remark of the plugin's own. It is gone after the next snapshot.
---@param level "info"|"warning"|"error"
---@param text string
function Transcript:remark(level, text)
  add(self, { turnId = "plugin", event = {} }, "notice", text, level)
end

---@type table<string, fun(self: agent_ls.Transcript, event: table, entry: table)>
local folds = {}

function folds:turn_started(event, entry)
  if event.text ~= "" or next(event.attachments or {}) then
    add(self, entry, "prompt", event.text)
  end
end

function folds:steered(event, entry)
  add(self, entry, "prompt", event.text)
end

function folds:reasoning_delta(event, entry)
  extend(self, entry, "reasoning", "reasoning", event.text)
end

function folds:text_delta(event, entry)
  close(turn_of(self, entry), { "reasoning" })
  extend(self, entry, "reply", "reply", event.text)
end

function folds:code_blocks(event, entry)
  local turn = turn_of(self, entry)
  if turn.slots.reply then
    turn.slots.reply.code_blocks = event.blocks
    close(turn, { "reply" })
  end
end

function folds:reply_ended(_, entry)
  close(turn_of(self, entry), { "reasoning", "reply" })
end

function folds:tool_started(event, entry)
  extend(self, entry, "call " .. event.callId, "tool", "").summary = event.summary
end

function folds:tool_output(event, entry)
  local item = turn_of(self, entry).slots["call " .. event.callId]
  if item then
    item.text, item.page = (item.text .. event.text):sub(-MAX_LIVE_OUTPUT), nil
  end
end

function folds:tool_result(event, entry)
  local slot = "call " .. event.callId
  local item = extend(self, entry, slot, "tool", "")
  item.outcome, item.summary = event, item.summary or event.summary or event.tool
  close(turn_of(self, entry), { slot })
end

folds.tool_cancelled = folds.tool_result

function folds:notice(event, entry)
  add(self, entry, "notice", event.text, event.level or "info")
end

function folds:phase_changed(event, entry)
  add(self, entry, "notice", "◆ " .. event.text, event.phase == "blocked" and "warning" or "info")
end

function folds:user_message()
  self.had_question = true
end

function folds:ask_resolved(event, entry)
  if event.markdown then
    local answer = event.answer ~= "" and event.answer or "No answer."
    add(self, entry, "reply", event.markdown .. "\n\n> " .. answer)
  end
end

function folds:turn_ended(event, entry)
  local turn = turn_of(self, entry)
  close(turn)
  if event.changes then
    add(self, entry, "notice", event.changes.text, "info")
  end
  if ENDINGS[event.stopReason] then
    add(self, entry, "ending", ENDINGS[event.stopReason], "warning")
  end
  if event.usage and turn.last then
    turn.last.usage, turn.last.page = event.usage, nil
  end
end

function folds:rewound(event, entry)
  for _, item in ipairs(self.items) do
    if (item.seq or 0) >= event.toSeq and item.turn ~= entry.turnId then
      item.taken_back = true
    end
  end
end

---@param entry { seq: integer, turnId?: string, event: table }
function Transcript:apply(entry)
  local fold = folds[entry.event.type]
  if fold then
    fold(self, entry.event, entry)
  end
end

--- The server has gone, so no running call will report.
function Transcript:close_all()
  for _, turn in pairs(self.turns) do
    close(turn)
  end
end

--- The items that have not been taken back.
---@param kind? string
---@return agent_ls.Item[]
function Transcript:standing(kind)
  return vim.tbl_filter(function(item)
    return not item.taken_back and (not kind or item.kind == kind)
  end, self.items)
end

return Transcript
