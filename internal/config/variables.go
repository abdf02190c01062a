package config

import (
	"strings"

	"github.com/alecthomas/kong"

	"github.com/blockfs/blockfs/internal/spelling"
)

// CheckVariables fails for a variable whose name looks like a typo for that of a flag's
// variable. Other names pass, whatever their prefix, because Kubernetes makes variables
// from the names of services.
func CheckVariables(environment []string, flags []*kong.Flag) error {
	for _, assignment := range environment {
		name, _, _ := strings.Cut(assignment, "=")
		for _, flag := range flags {
			for _, meant := range flag.Envs {
				prefix, _, _ := strings.Cut(meant, "_")
				if strings.HasPrefix(name, prefix) && spelling.IsTypo(name, meant) && !isSet(meant) {
					return spelling.Unknown("variable", name, meant)
				}
			}
		}
	}
	return nil
}
