package journal

import "time"

// MaxDoubt has been renamed.
//
//go:fix inline
const MaxDoubt = MaxSinceQuorum

// Doubt has been renamed.
//
//go:fix inline
func (t *Term) Doubt() time.Duration { return t.SinceQuorum() }
