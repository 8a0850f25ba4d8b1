--- Sends the draft, and walks its history.
local attachments = require("agent-ls.attachments")
local completion = require("agent-ls.chat.completion")
local draft = require("agent-ls.chat.draft")
local questions = require("agent-ls.questions")
local session = require("agent-ls.session")
local signals = require("agent-ls.signals")
local text = require("agent-ls.text")

local api = vim.api
local M = {}

---@type string[] What was sent from this Neovim.
local sent = {}
---@type { entries: string[], index: integer }? While the user walks the history. The last entry is their draft.
local walk

---@return integer
function M.create()
  local buffer = draft.create()
  completion.attach(buffer)
  api.nvim_create_autocmd("InsertEnter", { buffer = buffer, callback = session.warm_up })
  return buffer
end

--- A path such as `/models/x.gguf` is not one, and neither is `/x.gguf` if that file exists.
---@param message string
---@return boolean
local function is_command(message)
  local word = message:match("^/[%w_][%w_.:-]*%f[%s%z]")
  return word ~= nil and not (word:find(".", 1, true) and vim.uv.fs_stat(word))
end

--- Sends a message with the chips. If it cannot be sent, both come back. Chips wait through a command.
---@param message agent_ls.Message
function M.submit(message)
  table.insert(sent, message.text)
  message.attachments = attachments.take()
  session.prompt(message, function(result)
    if not result then
      draft.restore({ message })
    elseif result.attachmentsUnused then
      attachments.restore(message.attachments)
    end
  end)
  signals.emit("Update")
end

--- Sends the draft. If the agent has asked a question, it is the answer, unless it is queued.
---@param delivery "steer"|"queue"
function M.send(delivery)
  local typed, pasted = draft.text():gsub("%s+$", ""), draft.pasted
  local question = delivery == "steer" and questions.first("ask")
  if typed == "" and (question or #attachments.chips == 0) then
    return
  end
  walk, draft.pasted = nil, {}
  draft.set("")
  if question and not is_command(typed) then
    table.insert(sent, typed)
    local number = tonumber(typed:match("^g?(%d+)$")) -- The choices are shown as g1, g2 and so on.
    questions.answer(question, { text = (question.params.choices or {})[number] or typed })
  else -- A command that is given in place of an answer must not wait for that answer.
    M.submit({ text = typed, pasted = pasted, delivery = question and "interrupt" or delivery })
  end
end

--- Earlier prompts, the oldest first and each once, and then the draft.
---@return string[]
local function history()
  local entries, seen = { draft.text() }, { [""] = true }
  local prompts = vim.tbl_map(function(item)
    return item.text
  end, session.transcript:standing("prompt"))
  for message in vim.iter(vim.list_extend(prompts, sent)):rev() do
    if not seen[message] then
      seen[message] = true
      table.insert(entries, 1, message)
    end
  end
  return entries
end

---@param step 1|-1
function M.recall(step)
  if step == -1 and draft.text() == "" and #session.waiting() > 0 then -- From the history it would be sent twice.
    return session.withdraw_last()
  elseif not walk then
    local entries = history()
    walk = { entries = entries, index = #entries }
  end
  if walk.entries[walk.index + step] then
    walk.entries[walk.index] = draft.text()
    walk.index = walk.index + step
    draft.set(walk.entries[walk.index])
    api.nvim_win_set_cursor(0, { step == 1 and api.nvim_buf_line_count(0) or 1, vim.v.maxcol })
  end
end

function M.winbar()
  local is_asked = questions.first("ask")
  local title = text.bar(is_asked and " Your answer " or " Message ", "AgentLsTitle") .. "%*"
  if is_asked or not next(session.running) then
    return title .. "%<" .. attachments.bar()
  end
  return title .. attachments.bar() .. "%=%<" .. text.bar(" <C-s> steer  <C-q> queue ", "AgentLsMuted")
end

return M
