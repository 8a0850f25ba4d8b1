--- The keys of the chat and the input. All are local to these two buffers.
local attachments = require("agent-ls.attachments")
local choices = require("agent-ls.chat.choices")
local code_blocks = require("agent-ls.code_blocks")
local composer = require("agent-ls.chat.composer")
local references = require("agent-ls.chat.references")
local text = require("agent-ls.text")
local view = require("agent-ls.chat.view")

local M = {}

---@param buffer integer
local function mapper(buffer)
  return function(modes, key, description, action, expr)
    vim.keymap.set(modes, key, action, { buffer = buffer, desc = description, nowait = true, expr = expr })
  end
end

--- Runs `action` as a mapping would; an expression mapping itself may not change text or windows.
---@type fun()?
M.deferred = nil

---@param action fun()
---@return string keys
local function defer(action)
  M.deferred = action
  return "<Cmd>lua require('agent-ls.chat.keys').deferred()<CR>"
end

local function map_shared(map)
  map("n", "<C-c>", "Stop the turn", "<Cmd>Agent stop<CR>")
  map("n", "<C-x>", "Stop the running tool", "<Cmd>Agent stop tool<CR>")
  map("n", "gb", "Take the last waiting message back", "<Cmd>Agent withdraw<CR>")
  map("n", "gc", "Review the last turn's changes", "<Cmd>Agent changes<CR>")
  map("n", "g?", "Help", "<Cmd>help agent-ls-keys<CR>")
  for _, key in ipairs(choices.KEYS) do
    map("n", key, "Answer the agent", function()
      local choice = choices.for_key(key)
      return choice and defer(choice.choose) or key
    end, true)
  end
end

---@param act fun(block: agent_ls.CodeBlock)
local function on_code_block(act)
  return function()
    local placed, row = view.at_cursor()
    if not placed.page.code_blocks[row] then
      return text.notify("The cursor is not in a code block of a finished answer. ]] and [[ move to one.")
    end
    act(placed.page.code_blocks[row])
  end
end

local function choose_or_toggle()
  local placed, row = view.at_cursor()
  local choice = placed.page.choices[row]
  return (choice and choice.choose or view.toggle)()
end

---@param buffer integer
function M.map_chat(buffer)
  local map = mapper(buffer)
  map_shared(map)
  map("n", "q", "Close the chat", "<Cmd>Agent close<CR>")
  map("n", "i", "Write a message", "<Cmd>Agent open<CR>")
  map("n", "a", "Write a message", "<Cmd>Agent open<CR>")
  map("n", "<CR>", "Choose this answer, or fold or unfold", choose_or_toggle)
  map("n", "<Tab>", "Fold or unfold", view.toggle)
  map("n", "za", "Fold or unfold", view.toggle)
  for _, key in ipairs({ "gf", "gF", "<C-]>", "<2-LeftMouse>" }) do
    map("n", key, "Open the file under the cursor", references.open_at_cursor)
  end
  map("n", "gy", "Copy the code block", on_code_block(code_blocks.copy))
  map("n", "gi", "Insert the code block", on_code_block(code_blocks.insert))
  map("n", "gx", "Run the code block", on_code_block(code_blocks.run))
  for key, step in pairs({ ["]]"] = 1, ["[["] = -1 }) do
    map("n", key, "Move to a prompt, code block or question", function()
      view.jump(step)
    end)
  end
end

---@param buffer integer
function M.map_input(buffer)
  local map = mapper(buffer)
  map_shared(map)
  local function send()
    composer.send("steer")
  end
  map("n", "<CR>", "Send", send)
  map({ "n", "i" }, "<C-s>", "Send", send)
  map({ "n", "i" }, "<C-q>", "Send after this turn", function()
    composer.send("queue")
  end)
  map("i", "<C-v>", "Attach the clipboard's image", attachments.add_clipboard_image)
  map("n", "<BS>", "Remove the last attachment", function()
    attachments.remove()
  end)
  for key, step in pairs({ ["<Up>"] = -1, ["<Down>"] = 1 }) do
    map({ "n", "i" }, key, "Walk the history", function()
      if vim.fn.pumvisible() == 1 or vim.fn.line(".") ~= (step == 1 and vim.fn.line("$") or 1) then
        return key
      end
      return defer(function()
        composer.recall(step)
      end)
    end, true)
  end
end

return M
