/** One DER value. Its children are found only when asked for, so no tree is built. */
export class Der {
  readonly tag: number;
  private readonly content: number;
  private readonly end: number;

  /** Throws unless the value at `start` lies wholly before `limit`. */
  constructor(
    private readonly buffer: Buffer,
    private readonly start = 0,
    limit = buffer.length,
  ) {
    const first = buffer[start + 1] ?? 0x80;
    const width = first < 0x80 ? 0 : first - 0x80;
    this.tag = buffer[start] as number;
    this.content = start + 2 + width;
    if (first === 0x80 || width > 4 || this.content > limit || (this.tag & 0x1f) === 0x1f) throw malformed();
    this.end = this.content + (width ? buffer.readUIntBE(start + 2, width) : first);
    if (this.end > limit) throw malformed();
  }

  /** With tag and length. */
  get encoded(): Buffer {
    return this.buffer.subarray(this.start, this.end);
  }

  get value(): Buffer {
    return this.buffer.subarray(this.content, this.end);
  }

  text(encoding: BufferEncoding): string {
    return this.buffer.toString(encoding, this.content, this.end);
  }

  children(): Der[] {
    const children: Der[] = [];
    for (let at = this.content; at < this.end; at = (children.at(-1) as Der).end) {
      children.push(new Der(this.buffer, at, this.end));
    }
    return children;
  }

  /** A negative index counts from the end. */
  child(index: number): Der {
    return required(this.children().at(index));
  }
}

export function required(value: Der | undefined): Der {
  if (!value) throw malformed();
  return value;
}

function malformed(): Error {
  return new Error('its binary part is not valid DER');
}
