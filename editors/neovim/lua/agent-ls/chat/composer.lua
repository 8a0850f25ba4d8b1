--- The input buffer: the draft, its history, and sending it.
local attachments = require("agent-ls.attachments")
local completion = require("agent-ls.chat.completion")
local questions = require("agent-ls.questions")
local session = require("agent-ls.session")
local signals = require("agent-ls.signals")
local text = require("agent-ls.text")

local api = vim.api
local M = {}

local buffer = -1
local kept_draft = "" -- While there is no buffer.
---@type string[] What was sent from this Neovim.
local sent = {}
---@type { entries: string[], index: integer }? While the user walks the history. The last entry is their draft.
local walk

--- The buffer, if it exists.
---@return integer?
function M.buffer()
  return api.nvim_buf_is_loaded(buffer) and buffer or nil
end

local function draft()
  return M.buffer() and table.concat(api.nvim_buf_get_lines(buffer, 0, -1, true), "\n") or kept_draft
end

---@param content string
local function set_draft(content)
  kept_draft = content
  if M.buffer() then
    api.nvim_buf_set_lines(buffer, 0, -1, true, vim.split(content, "\n", { plain = true }))
  end
end

---@return integer
function M.create()
  if api.nvim_buf_is_valid(buffer) then
    api.nvim_buf_delete(buffer, { force = true })
  end
  buffer = api.nvim_create_buf(false, true)
  api.nvim_buf_set_name(buffer, "agent-ls://input")
  set_draft(kept_draft)
  completion.attach(buffer)
  api.nvim_create_autocmd("InsertEnter", { buffer = buffer, callback = session.warm_up })
  api.nvim_create_autocmd("BufUnload", {
    buffer = buffer,
    callback = function()
      kept_draft = draft()
    end,
  })
  return buffer
end

--- A path such as `/models/x.gguf` is not one.
---@param message string
local function is_command(message)
  return message:find("^/[%w-]+%f[%s%z]") ~= nil
end

--- Sends a message with the chips. If it cannot be sent, both come back. Chips wait through a command.
---@param message string
function M.submit(message)
  table.insert(sent, message)
  local chips, attached = attachments.take()
  session.prompt(message, attached, function(result)
    if not result then
      set_draft(vim.trim(message .. "\n" .. draft()))
    end
    if not result or result.attachmentsUnused then
      vim.iter(chips):each(attachments.add)
    end
  end)
  signals.emit("Update")
end

--- Sends the draft: as the answer if the agent has asked a question, else as a prompt.
function M.send()
  local message, question = draft():gsub("%s+$", ""), questions.first("ask")
  if message == "" and (question or #attachments.chips == 0) then
    return
  end
  walk = nil
  set_draft("")
  if question and not is_command(message) then
    table.insert(sent, message)
    local number = tonumber(message:match("^g?(%d+)$")) -- The choices are shown as g1, g2 and so on.
    questions.answer(question, { text = (question.params.choices or {})[number] or message })
  else
    M.submit(message)
  end
end

--- Earlier prompts, the oldest first and each once, and then the draft.
---@return string[]
local function history()
  local entries, seen = { draft() }, { [""] = true }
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
  if not walk then
    local entries = history()
    walk = { entries = entries, index = #entries }
  end
  if walk.entries[walk.index + step] then
    walk.entries[walk.index] = draft()
    walk.index = walk.index + step
    set_draft(walk.entries[walk.index])
    api.nvim_win_set_cursor(0, { step == 1 and api.nvim_buf_line_count(buffer) or 1, vim.v.maxcol })
  end
end

function M.winbar()
  return text.bar(questions.first("ask") and " Your answer " or " Message ", "AgentLsTitle")
    .. "%*%<"
    .. attachments.bar()
end

return M
