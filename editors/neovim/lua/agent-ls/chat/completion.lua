--- Completes `/commands`, their arguments and `@files` in the input, from `agent/complete`.
local session = require("agent-ls.session")

local M = {}

---@type string? The draft that was last completed. Showing the menu counts as a change, and must not ask again.
local asked

local function draft_before_cursor()
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  return table.concat(vim.api.nvim_buf_get_text(0, 0, 0, row - 1, column, {}), "\n")
end

local function is_choosing()
  return vim.fn.complete_info({ "selected" }).selected >= 0
end

local function suggest()
  local buffer, draft = vim.api.nvim_get_current_buf(), draft_before_cursor()
  if draft == asked or is_choosing() then
    return
  end
  asked = draft
  if session.state == "stopped" or not (draft:find("^/[^\n]*$") or draft:find("@[^\n]*$")) then
    return
  end
  session.request("agent/complete", { text = draft }, function(_, result)
    local still_there = vim.api.nvim_get_current_buf() == buffer and vim.fn.mode() == "i"
    if result and still_there and draft_before_cursor() == draft and not is_choosing() then
      local items = vim.tbl_map(function(item)
        return { word = item.text, menu = item.description, equal = 1 }
      end, result.items)
      if #items > 0 or vim.fn.pumvisible() == 1 then
        vim.fn.complete(vim.fn.col(".") - #result.replaces, items)
      end
    end
  end)
end

---@param buffer integer
function M.attach(buffer)
  vim.bo[buffer].completeopt = "menuone,noselect"
  vim.b[buffer].completion = false -- Tells blink.cmp not to open a second menu.
  vim.api.nvim_create_autocmd({ "TextChangedI", "TextChangedP" }, { buffer = buffer, callback = suggest })
  vim.api.nvim_create_autocmd("CompleteDone", {
    buffer = buffer,
    callback = function()
      asked = vim.v.completed_item.word and draft_before_cursor() or asked
    end,
  })
  vim.api.nvim_create_autocmd("InsertEnter", {
    buffer = buffer,
    callback = function()
      asked = nil
    end,
  })
  for key, in_menu in pairs({ ["<Tab>"] = "<C-n>", ["<S-Tab>"] = "<C-p>" }) do
    vim.keymap.set("i", key, function()
      return vim.fn.pumvisible() == 1 and in_menu or key
    end, { buffer = buffer, expr = true, desc = "Choose a completion" })
  end
end

return M
