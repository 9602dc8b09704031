import { expect, test } from 'vitest';
import { checkText, textFor } from './fuzz.ts';

test('any text gives a result or placed problems', () => {
  const valid = Array.from({ length: 1500 }, (_, seed) => {
    const sql = textFor(seed);
    try {
      return checkText(sql).length === 0;
    } catch (error) {
      throw new Error(`Seed ${seed}: ${sql}`, { cause: error });
    }
  }).filter(Boolean);
  expect(valid.length).toBeGreaterThan(150);
});
