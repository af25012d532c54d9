/** A seeded source of numbers (the sfc32 generator). The same seed gives the same sequence. */
export class SeededRandom {
  #a = 0x9e3779b9
  #b = 0x243f6a88
  #c: number
  #counter = 1

  constructor(seed: number) {
    this.#c = seed | 0
    // Neighbouring seeds begin alike and need a few rounds to part.
    for (let round = 0; round < 16; round++) this.#word()
  }

  /** In [0, 1). */
  fraction(): number {
    return this.#word() / 2 ** 32
  }

  hex(bytes: number): string {
    let text = ''
    while (text.length < bytes * 2) text += this.#word().toString(16).padStart(8, '0')
    return text.slice(0, bytes * 2)
  }

  #word(): number {
    const word = (this.#a + this.#b + this.#counter++) | 0
    this.#a = this.#b ^ (this.#b >>> 9)
    this.#b = (this.#c + (this.#c << 3)) | 0
    this.#c = (((this.#c << 21) | (this.#c >>> 11)) + word) | 0
    return word >>> 0
  }
}
