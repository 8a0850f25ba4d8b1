--- The message that is being written. It outlives the input buffer.
local attachments = require("agent-ls.attachments")
local signals = require("agent-ls.signals")

local api = vim.api
local M = {}

---@class agent_ls.Message
---@field text string
---@field attachments? table[]
---@field pasted? string[] The parts that the user did not type. An `@path` in them attaches nothing.
---@field delivery? agent_ls.Delivery

---@alias agent_ls.Delivery "steer"|"queue"|"interrupt"

---@type string[]
M.pasted = {}

local buffer = -1
local kept = "" -- While there is no buffer.

--- The buffer, if it exists.
---@return integer?
function M.buffer()
  return api.nvim_buf_is_loaded(buffer) and buffer or nil
end

---@return string
function M.text()
  return M.buffer() and table.concat(api.nvim_buf_get_lines(buffer, 0, -1, true), "\n") or kept
end

---@param content string
function M.set(content)
  kept = content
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
  M.set(kept)
  api.nvim_create_autocmd("BufUnload", {
    buffer = buffer,
    callback = function()
      kept = M.text()
    end,
  })
  api.nvim_create_autocmd({ "TextChanged", "TextChangedI" }, {
    buffer = buffer,
    callback = function()
      if M.text() == "" then
        M.pasted = {}
      end
    end,
  })
  return buffer
end

---@param content string
local function put_before(content)
  if M.text() == "" then
    M.set(content)
    for _, window in ipairs(vim.fn.win_findbuf(buffer)) do
      api.nvim_win_set_cursor(window, { api.nvim_buf_line_count(buffer), vim.v.maxcol })
    end
  elseif M.buffer() then -- Only lines are added, so that the cursor stays where the user is typing.
    api.nvim_buf_set_lines(buffer, 0, 0, true, vim.split(content .. "\n", "\n", { plain = true }))
  else
    M.set(content .. "\n\n" .. kept)
  end
end

--- Brings back messages that the model has not seen, in front of what has been typed since.
---@param messages agent_ls.Message[]
function M.restore(messages)
  local texts = {}
  for _, message in ipairs(messages) do
    table.insert(texts, message.text ~= "" and message.text or nil)
    vim.list_extend(M.pasted, message.pasted or {})
    attachments.restore(message.attachments or {})
  end
  if #texts > 0 then
    put_before(table.concat(texts, "\n\n"))
  end
  if #messages > 0 then
    signals.emit("Attention")
  end
end

return M
