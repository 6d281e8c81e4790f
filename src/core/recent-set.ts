/** A set that forgets its oldest member when it grows past a size. */
export class RecentSet<T> {
  readonly #members = new Set<T>();

  constructor(private readonly size: number) {}

  has(member: T): boolean {
    return this.#members.has(member);
  }

  add(member: T): void {
    this.#members.add(member);
    if (this.#members.size <= this.size) return;
    const [oldest] = this.#members;
    this.#members.delete(oldest as T);
  }
}
