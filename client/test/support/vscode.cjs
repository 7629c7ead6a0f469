// Stands in for VS Code's module. A test gives `window` the functions that it needs.
module.exports = {
  window: {},
  workspace: { asRelativePath: ({ path }) => path.slice(1) },
  ProgressLocation: { Notification: 15 },
  CancellationError: class extends Error {},
  CancellationTokenSource: class {
    token = { isCancellationRequested: false };
    cancel = () => (this.token.isCancellationRequested = true);
  },
};
