import { type ChildProcess, execFile } from 'node:child_process';

export interface Terminal {
  /** The built command line. */
  cli: string;
  cwd: string;
  env: Record<string, string>;
  /** Added to every command. */
  options?: string[];
}

export function start({ cli, cwd, env, options = [] }: Terminal, words: string[]) {
  const line = [cli, ...words, ...options, '--format', 'json'];
  let child!: ChildProcess;
  const ended = new Promise<{ code: number | null; printed: any }>((resolve) => {
    child = execFile(process.execPath, line, { cwd, env: { ...process.env, ...env } }, (_, stdout, stderr) =>
      resolve({ code: child.exitCode, printed: stdout === '' ? stderr : JSON.parse(stdout) }),
    );
  });
  return { child, ended };
}

/** What each command gave. Revisions are left out once a command may have compiled, as compilers hash differently. */
export async function transcriptOf(terminal: Terminal, commands: string[][]) {
  const transcript: { command: string; code: number | null; printed: any }[] = [];
  let hasCompiled = false;
  for (const words of commands) {
    hasCompiled ||= !['status', 'why', 'query'].includes(words[0]);
    const { code, printed } = await start(terminal, words).ended;
    // A deploy's report is all about revisions.
    if (words[0] === 'deploy') {
      transcript.push({ command: 'deploy', code, printed: {} });
      continue;
    }
    for (const job of hasCompiled ? (printed.jobs ?? []) : []) delete job.revision;
    transcript.push({ command: words.join(' '), code, printed });
  }
  return transcript;
}
