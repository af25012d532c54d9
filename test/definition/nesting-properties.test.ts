import * as fc from 'fast-check'
import { expect, test } from 'vitest'
import { formatPlace } from '../../src/common/field-path.ts'
import { Plan, stepAt } from '../../src/definition/plan.ts'
import { each, exists, fan, loop, pick, refusalOfBody, seq, task } from './nodes.ts'
import { always } from './support.ts'

const { tree } = fc.letrec((tie) => ({
  tree: fc.oneof({ maxDepth: 5, depthSize: 'xlarge' }, fc.constant(['task', []]), {
    weight: 3,
    arbitrary: fc.tuple(
      fc.constantFrom('sequence', 'switch', 'parallel', 'foreach', 'loop'),
      fc.array(tie('tree'), { minLength: 1, maxLength: 3 }),
    ),
  }),
}))
const trees = fc.array(tree, { minLength: 1, maxLength: 3 })

/** Builds the steps, and lists each node with its place and the ids that it may read, handed down from the top. */
function build(outlines) {
  const entries = []
  let count = 0
  const list = (members, place, readable, inRound, ordered) => {
    const ids = members.map(() => `n${count++}`)
    return members.map((member, index) => {
      const siblings = ordered ? ids.slice(0, inRound ? undefined : index) : []
      return add(member, ids[index], [...place, index], [...readable, ...siblings], inRound)
    })
  }
  const add = ([kind, members], id, place, outer, inRound) => {
    const readable = inRound ? [...outer, id] : outer
    const body = () => add(members[0], `n${count++}`, [...place, 'body'], readable, kind === 'loop')
    const branches = () => list(members, [...place, 'branches'], readable, inRound, false)
    const make = {
      task: () => task(id),
      sequence: () => seq(id, list(members, [...place, 'steps'], readable, inRound, true)),
      switch: () => pick(...branches()),
      parallel: () => fan(...branches()),
      foreach: () => each(body()),
      loop: () => loop(body()),
    }
    const node = { ...make[kind](), id, when: exists() }
    entries.push({ node, place, readable })
    return node
  }
  return { steps: list(outlines, ['steps'], [], false, true), entries }
}

test('a node reads just the steps that the rules give it, and is refused the rest at its own place', async () => {
  await always(trees, fc.nat(), fc.nat(), (outlines, from, to) => {
    const { steps, entries } = build(outlines)
    const { node, place, readable } = entries[from % entries.length]
    const { id } = entries[to % entries.length].node
    node.when = exists(`steps.${id}.status`)
    const field = readable.includes(id) ? undefined : formatPlace([...place, 'when', 'path'])
    expect(refusalOfBody({ steps })?.field).toBe(field)
  })
})

test('a path that a refusal recommends can be read', async () => {
  await always(trees, fc.nat(), fc.nat(), (outlines, from, to) => {
    const { steps, entries } = build(outlines)
    const { node } = entries[from % entries.length]
    node.when = exists(`steps.${entries[to % entries.length].node.id}`)
    node.when = exists(/read (steps\..*)\.$/.exec(refusalOfBody({ steps })?.message)?.[1])
    expect(refusalOfBody({ steps })).toBeUndefined()
  })
})

test('an unknown field is named at any depth', async () => {
  await always(trees, fc.nat(), (outlines, at) => {
    const { steps, entries } = build(outlines)
    const { node, place } = entries[at % entries.length]
    node.colour = 'red'
    expect(refusalOfBody({ steps })?.field).toBe(formatPlace([...place, 'colour']))
  })
})

test('every step has a key that finds it again', async () => {
  await always(trees, fc.array(fc.nat(99_999), { minLength: 16, maxLength: 16 }), (outlines, indices) => {
    const plan = new Plan({ steps: build(outlines).steps })
    for (const position of plan.positions()) {
      const step = stepAt(position, indices)
      expect(plan.step(step.key).position).toBe(position)
      expect(plan.step(step.key).indices).toEqual(step.indices)
    }
  })
})
