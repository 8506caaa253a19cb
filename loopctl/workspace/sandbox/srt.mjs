// Runs a command under srt's library: node srt.mjs LIBRARY SETTINGS COMMAND.
// srt's own command line cannot open the whole network, and reports a terminated command as a success.
import { spawnSync } from "node:child_process";
import { constants } from "node:os";

const [library, settings, command] = process.argv.slice(2);
const { SandboxManager } = await import(library);

// Never initialised, so no proxy starts: the network is either open or closed.
SandboxManager.updateConfig(JSON.parse(settings));
const wrapped = await SandboxManager.wrapWithSandbox(command);
const { status, signal } = spawnSync(wrapped, { shell: true, stdio: "inherit" });
process.exit(status ?? 128 + (constants.signals[signal] ?? 0));
