export { type ServerOptions, startOutlay, type TestServer } from "./server.js";
export type { TestWorkspace, WorkspaceOptions } from "./workspace.js";
