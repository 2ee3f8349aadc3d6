// A prebuilt JupyterLab extension with no build step: a module federation container of one plugin.
// The plugin does nothing, but JupyterLab loads a schema only if a plugin has its id. It merges the
// shortcuts in `schemas/lecture-utils/clicker.json` with those of the site and of the user.
(window._JUPYTERLAB ??= {})["lecture-utils"] = {
  init() {},
  get: async () => () => ({
    id: "lecture-utils:clicker",
    description: "Lets a clicker's keys step through the slides.",
    autoStart: true,
    activate() {},
  }),
};
