/** Resolves to whether `work` has settled, as soon as it has or after `withinMs`. */
export function settlesWithin(work: Promise<unknown>, withinMs: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, withinMs, false);
    const onSettled = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(onSettled, onSettled);
  });
}
