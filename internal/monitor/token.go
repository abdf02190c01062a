package monitor

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/blockfs/blockfs/internal/statedir"
)

const (
	tokenName                  = "http-token"
	minTokenSize, maxTokenSize = 16, 256
)

// token grants access to the page's data. It is kept as a hash, so that a comparison does
// not reveal its length.
type token struct {
	path string
	hash [sha256.Size]byte
}

// ensureToken reads the token, and creates it if there is none. The state directory must
// be locked.
func ensureToken(stateDir string) (token, error) {
	path := filepath.Join(stateDir, tokenName)
	contents, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		contents = []byte(rand.Text() + "\n")
		err = statedir.WriteFile(path, contents)
	} else if err == nil {
		err = os.Chmod(path, 0o600)
	}
	if err != nil {
		return token{}, fmt.Errorf("the page's token: %w", err)
	}
	text := strings.TrimSpace(strings.TrimPrefix(string(contents), "\ufeff"))
	unfit := func(r rune) bool { return r < '!' || r > '~' } // for a header
	if len(text) < minTokenSize || len(text) > maxTokenSize || strings.ContainsFunc(text, unfit) {
		return token{}, fmt.Errorf("%s must hold %d to %d ASCII characters, without spaces: delete it to get a new token", path, minTokenSize, maxTokenSize)
	}
	return token{path, sha256.Sum256([]byte(text))}, nil
}

// require refuses requests that lack the token. It accepts the token only in a header,
// because a URL would leak it to logs, and a cookie to other ports.
func (t token) require(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		hash := sha256.Sum256([]byte(strings.TrimSpace(given)))
		if subtle.ConstantTimeCompare(hash[:], t.hash[:]) != 1 || !strings.EqualFold(scheme, "Bearer") {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "this needs the token from "+tokenName+" in the node's state directory", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}
