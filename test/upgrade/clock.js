// A fixture is carried on at the time when it was stored, whatever today's date is.
const SystemDate = Date;

/** `now` turns the system's time into the time to give. Without it, the system's clock is put back. */
export function setClock(now) {
  const read = () => now(SystemDate.now());
  globalThis.Date = now
    ? new Proxy(SystemDate, {
        construct: (target, inputs, made) => Reflect.construct(target, inputs.length > 0 ? inputs : [read()], made),
        get: (target, name) => (name === 'now' ? read : target[name]),
      })
    : SystemDate;
}

export const offsetTo = (time) => time - SystemDate.now();

/** Variables for a process whose clock is `offsetMs` ahead. preload.js explains `changeTimes`. */
export function machineVariables(offsetMs, changeTimes = {}) {
  return {
    NODE_OPTIONS: `--import=${new URL('preload.js', import.meta.url).href}`,
    FIXTURE_MACHINE: JSON.stringify({ offsetMs, changeTimes }),
    USER: 'tester',
  };
}
