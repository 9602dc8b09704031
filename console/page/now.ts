import { useEffect, useState } from 'preact/hooks';

/** The time, afresh every second while `isTicking`. */
export function useNow(isTicking: boolean): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = isTicking ? setInterval(() => setTicks((ticks) => ticks + 1), 1000) : undefined;
    return () => clearInterval(timer);
  }, [isTicking]);
  return Date.now();
}
