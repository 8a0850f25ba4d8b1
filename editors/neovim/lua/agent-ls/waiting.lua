--- Copies of the messages that wait in the server, which forgets them when it ends.
local draft = require("agent-ls.chat.draft")
local text = require("agent-ls.text")

local M = {}

---@type { id: string, steers: boolean, message: agent_ls.Message }[] The oldest first.
local copies = {}

---@param matches fun(copy: table): boolean
local function forget_first(matches)
  for index, copy in ipairs(copies) do
    if matches(copy) then
      table.remove(copies, index)
      return
    end
  end
end

---@param message agent_ls.Message
---@param result { turnId: string, waitingId?: string } The answer to `agent/prompt`.
function M.keep(message, result)
  if result.waitingId then
    table.insert(copies, { id = result.waitingId, steers = result.turnId ~= result.waitingId, message = message })
  end
end

--- A message leaves the status a moment before it is in the conversation, so only these events count.
---@param entry { turnId?: string, event: table }
function M.hear(entry)
  if entry.event.type == "steered" then
    forget_first(function(copy)
      return copy.steers
    end)
  elseif entry.event.type == "turn_started" then
    forget_first(function(copy)
      return copy.id == entry.turnId
    end)
  end
end

--- Puts what the server has given back into the draft.
---@param messages agent_ls.Message[]
---@param id? string The one that was asked for, if not all were.
function M.withdrawn(messages, id)
  for _, message in ipairs(messages) do
    forget_first(function(copy)
      if id then
        return copy.id == id
      end
      return copy.message.text == message.text
    end)
  end
  draft.restore(messages)
end

--- The server has gone, so all go back into the draft.
function M.rescue()
  local messages = vim.tbl_map(function(copy)
    return copy.message
  end, copies)
  copies = {}
  if #messages > 0 then
    draft.restore(messages)
    text.notify(("Put %s back into the input."):format(text.plural(#messages, "waiting message")))
  end
end

return M
