import type { Worker } from 'node:worker_threads';
import { leavesThread, type Host, type Thread, type ThreadResult, type Threads } from '../../../ports/threads.ts';
import { THREAD_SCRIPT } from './thread-script.ts';

interface FromThread {
  print?: string;
  call?: { id: number; method: string; inputs: unknown[] };
  result?: ThreadResult;
}

/** Worker threads, on a laptop and on Google alike. */
export const nodeThreads: Threads = {
  open: openThread,
  settles: (work, withinMs) =>
    new Promise((resolve) => {
      const timer = setTimeout(resolve, withinMs, false);
      const settle = (): void => {
        clearTimeout(timer);
        resolve(true);
      };
      work.then(settle, settle);
    }),
};

function openThread(source: string): Thread {
  const worker = new (process.getBuiltinModule('node:worker_threads').Worker)(THREAD_SCRIPT, {
    eval: true,
    workerData: source,
  });
  let current: { host: Host; resolve: (result: ThreadResult) => void } | undefined;
  /** The first word on why it ends. It is passed on only once the thread has exited. */
  let cause: ThreadResult | undefined;
  const exited = new Promise<ThreadResult>((resolve) => {
    worker.once('exit', () => resolve(cause ?? { kind: 'threw', message: 'its thread ended', stack: '' }));
  });

  function endWith(result: ThreadResult): Promise<ThreadResult> {
    cause ??= result;
    void worker.terminate();
    return exited;
  }

  worker.on('error', (error) => void endWith({ kind: 'threw', message: String(error), stack: '' }));
  worker.on('message', ({ print, call, result }: FromThread) => {
    if (print !== undefined) current?.host.print(print);
    if (call && current && !cause) void answer(worker, current.host, call);
    if (result && leavesThread(result)) current?.resolve(result);
    else if (result) void endWith(result);
  });

  return {
    async run(invocation, host, withinMs) {
      const timer = setTimeout(() => void endWith({ kind: 'stopped' }), withinMs);
      worker.postMessage({ invocation });
      const result = await new Promise<ThreadResult>((resolve) => {
        current = { host, resolve };
        void exited.then(resolve);
      });
      clearTimeout(timer);
      return result;
    },
    async stop() {
      await endWith({ kind: 'stopped' });
    },
  };
}

async function answer(worker: Worker, host: Host, { id, method, inputs }: NonNullable<FromThread['call']>) {
  try {
    worker.postMessage({ reply: { id, value: await host.call(method, inputs) } });
  } catch (error) {
    const { message, kind } = error as Error & { kind?: string };
    worker.postMessage({ reply: { id, refusal: { message, kind } } });
  }
}
