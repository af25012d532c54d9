/** What the engine and the command line both know about a deployment. */
import { Refusal } from '../common/errors.ts'

/** `stepward doctor` works in this project. What it stores is not the deployment's data. */
export const DOCTOR_PROJECT = 'stepward-doctor'

/** Each note is a billed row, so a sweep that ends as the last one did is noted only this often. */
export const SWEEP_NOTED_EVERY_MS = 5 * 60_000

const LOCATIONS = ['wnam', 'enam', 'sam', 'weur', 'eeur', 'apac', 'apac-ne', 'apac-se', 'oc', 'afr', 'me'] as const
const JURISDICTIONS = ['eu', 'us', 'fedramp', 'fedramp-high'] as const

export type Jurisdiction = (typeof JURISDICTIONS)[number]

/** Where Cloudflare is asked to make objects. */
export interface Placement {
  location?: (typeof LOCATIONS)[number]
  jurisdiction?: Jurisdiction
}

/** An empty variable counts as unset. A mistake is `unavailable`, so that workers and webhooks' senders wait for the fix. */
export function readPlacement(variables: Readonly<Record<string, unknown>>): Placement {
  const choose = <Choice>(name: string, choices: readonly Choice[]): Choice | undefined => {
    const value = variables[name] ?? ''
    const chosen = choices.find((choice) => choice === value)
    if (chosen || value === '') return chosen
    const message = `${name} is ${JSON.stringify(value)}, but must be one of ${choices.join(', ')}, or be unset.`
    throw new Refusal('unavailable', message)
  }
  return {
    location: choose('STEPWARD_LOCATION', LOCATIONS),
    jurisdiction: choose('STEPWARD_JURISDICTION', JURISDICTIONS),
  }
}

export function describeJurisdictionChange(from: string | undefined, to: string | undefined): string {
  const setting = `STEPWARD_JURISDICTION is ${to ?? 'not set'}`
  const data = `this deployment has data ${from ? `in the jurisdiction ${from}` : 'outside any jurisdiction'}`
  const undo = from ? `Set it to ${from} again` : 'Unset it again'
  return `${setting}, but ${data}, which that would hide. Objects cannot move. ${undo}, and deploy a Worker of another name for the new setting.`
}
