if vim.g.loaded_agent_ls then
  return
end
vim.g.loaded_agent_ls = true

if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("agent-ls needs Neovim 0.11 or newer.", vim.log.levels.ERROR)
  return
end

vim.api.nvim_create_user_command("Agent", function(call)
  require("agent-ls.commands").run(call)
end, {
  desc = "Work with the coding agent",
  nargs = "*",
  range = true,
  complete = function(lead, line, column)
    return require("agent-ls.commands").complete(lead, line:sub(1, column))
  end,
})

for _, name in ipairs({
  "open",
  "toggle",
  "attach",
  "paste",
  "withdraw",
  "allow",
  "deny",
  "review",
  "changes",
  "insert",
  "stop",
  "new",
  "resume",
  "model",
  "mode",
}) do
  vim.keymap.set("n", ("<Plug>(agent-%s)"):format(name), ("<Cmd>Agent %s<CR>"):format(name))
end
for _, name in ipairs({ "open", "attach" }) do
  vim.keymap.set("x", ("<Plug>(agent-%s)"):format(name), (":Agent %s<CR>"):format(name), { silent = true })
end
vim.keymap.set({ "n", "x" }, "<Plug>(agent-rewrite)", function()
  vim.o.operatorfunc = "v:lua.require'agent-ls.rewrite'.operator"
  return "g@"
end, { expr = true })
