// Does for basedpyright and clangd what their own extensions do. The tests cannot reach a marketplace.
const { LanguageClient } = require("vscode-languageclient/node");
const servers = require("./servers.json");

exports.activate = () => {
  for (const [language, [command, ...args]] of Object.entries(servers)) {
    const documentSelector = [{ scheme: "file", language }];
    void new LanguageClient(language, { command, args }, { documentSelector }).start();
  }
};
