import type { ReadPorts } from '../../lib/engine/store.ts';
import { shareNext } from '../../lib/coalesce.ts';
import { HOUR, MINUTE, SECOND } from '../../lib/time/duration.ts';
import { Picture } from './run-cache.ts';

export interface Pace {
  /** The least time between two looks for changes, however many pages are open. */
  pollMs: number;
  skewMs: number;
}

export const LAPTOP_PACE: Pace = { pollMs: 100, skewMs: 2 * SECOND };
export const GOOGLE_PACE: Pace = { pollMs: 2 * SECOND, skewMs: 5 * SECOND };

/** A new picture drops what retention has deleted, and after a long pause costs less than catching up. */
const RENEWAL = { ageMs: HOUR, pauseMs: 10 * MINUTE, records: 200_000 };
/** How long the catalogue, and what flags and files say, may be out of date. */
const OBJECTS_MS = 30 * SECOND;

/** Keeps a picture current for as long as pages ask for it. With none open, nothing is read. */
export class Watch {
  readonly #ports: ReadPorts;
  readonly #pace: Pace;
  readonly #update = shareNext(() => this.#catchUp());
  #picture: Picture | undefined;
  #lookedAt = -Infinity;
  #objectsAt = -Infinity;
  #isUrgent = false;
  #round = 0;

  constructor(ports: ReadPorts, pace: Pace) {
    this.#ports = ports;
    this.#pace = pace;
  }

  /** The stamp changes whenever a view may have. A page that has nothing to show yet does not wait for the next look. */
  async look(isBlank = false): Promise<{ picture: Picture; stamp: string }> {
    const isRecent = !this.#isUrgent && this.#ports.clock.now() - this.#lookedAt < 2 * this.#pace.pollMs;
    const picture = (isBlank && isRecent && this.#picture) || (await this.#update(''));
    return { picture, stamp: `${picture.startedAt}.${this.#round}.${picture.mirror.changes}` };
  }

  /** The next look must show what this process has just done. */
  hurry(): void {
    this.#isUrgent = true;
  }

  async #catchUp(): Promise<Picture> {
    const now = this.#ports.clock.now();
    const isUrgent = this.#isUrgent;
    this.#isUrgent = false;
    if (!this.#picture || this.#isWorn(this.#picture, now)) {
      const picture = new Picture(this.#ports, this.#pace.skewMs);
      await picture.loadExceptions();
      // A record may have moved from one index to another between those queries.
      await picture.mirror.follow(now);
      this.#lookedAt = this.#objectsAt = now;
      return (this.#picture = picture);
    }
    if (isUrgent || now - this.#objectsAt >= OBJECTS_MS) {
      this.#picture.forgetCatalogue();
      this.#objectsAt = now;
      this.#round++;
    }
    if (isUrgent || now - this.#lookedAt >= this.#pace.pollMs) {
      await this.#picture.mirror.follow(now);
      this.#lookedAt = now;
    }
    return this.#picture;
  }

  #isWorn({ startedAt, mirror }: Picture, now: number): boolean {
    return now - startedAt > RENEWAL.ageMs || now - this.#lookedAt > RENEWAL.pauseMs || mirror.size > RENEWAL.records;
  }
}
