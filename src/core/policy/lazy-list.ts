const WHOLE = Symbol('the converted list');

/**
 * An array of `convert(item)` for each item of `source`. Its length and single items cost only themselves; any other
 * use converts the whole list, once. A rule that reads one byte of an image then pays for one byte.
 */
export function lazyList(source: ArrayLike<unknown>, convert: (item: unknown) => unknown): unknown[] {
  const items: unknown[] = [];
  let singles: Map<number, unknown> | undefined;
  const single = (index: number): unknown => {
    singles ??= new Map();
    if (!singles.has(index) && index in source) singles.set(index, convert(source[index]));
    return singles.get(index);
  };
  const whole = (): unknown[] => {
    while (items.length < source.length) items.push(convert(source[items.length]));
    return items;
  };
  // The target is a real array, so that `Array.isArray` holds, which is how cel-js knows a list.
  return new Proxy(items, {
    get(_, key) {
      if (key === 'length') return source.length;
      if (key === 'constructor') return Array;
      if (key === WHOLE) return whole();
      if (typeof key === 'string' && /^-?\d/.test(key)) return items[Number(key)] ?? single(Number(key));
      const member = Reflect.get(whole(), key);
      return typeof member === 'function' ? member.bind(items) : member;
    },
    has: (_, key) => Reflect.has(whole(), key),
    ownKeys: () => Reflect.ownKeys(whole()),
    getOwnPropertyDescriptor: (_, key) => Reflect.getOwnPropertyDescriptor(whole(), key),
  });
}

/** The plain array behind a lazy list, which is quicker to loop over. Any other value is given back. */
export function eager(value: unknown): unknown {
  return Array.isArray(value) ? (Reflect.get(value, WHOLE) ?? value) : value;
}
