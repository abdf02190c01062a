package wire

import (
	"bytes"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/blockfs/blockfs/internal/statedir"
)

const (
	minSecretSize     = 16
	newSecretSize     = 32
	maxSecretFileSize = 4096
	keySize           = 32
)

// Secret is what all members of a cluster share. The zero Secret is unusable.
type Secret struct {
	text *string // a pointer, so that fmt prints only an address, under any verb and at any depth
}

// NewSecret returns a random secret.
func NewSecret() Secret {
	var random [newSecretSize]byte
	rand.Read(random[:])
	return Secret{text: new(hex.EncodeToString(random[:]))}
}

// LoadSecret reads a secret from a file that only this user, or root, can access.
// The secret is its words, however they are spaced, wrapped or encoded.
func LoadSecret(path string) (Secret, error) {
	file, err := os.Open(path)
	if err != nil {
		return Secret{}, fmt.Errorf("read the cluster secret: %w", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Secret{}, fmt.Errorf("read the cluster secret: %w", err)
	}
	contents, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSecretFileSize+1))
	if err != nil {
		return Secret{}, fmt.Errorf("read the cluster secret: %w", err)
	}
	text := string(bytes.Join(bytes.Fields(contents), []byte(" ")))
	switch mode, owner := info.Mode().Perm(), int(info.Sys().(*syscall.Stat_t).Uid); {
	case owner != os.Geteuid() && owner != 0:
		return Secret{}, fmt.Errorf("secret file %s belongs to user %d, who would have the whole cluster: chown it to user %d", path, owner, os.Geteuid())
	case mode&0o077 != 0:
		return Secret{}, fmt.Errorf("secret file %s is open to other users (mode %04o): run chmod 600 on it", path, mode)
	case len(contents) > maxSecretFileSize:
		return Secret{}, fmt.Errorf("secret file %s is too long: want at most %d bytes", path, maxSecretFileSize)
	case len(text) < minSecretSize:
		return Secret{}, fmt.Errorf("secret file %s is too short: want at least %d bytes, found %d", path, minSecretSize, len(text))
	}
	return Secret{text: &text}, nil
}

// EnsureSecret loads a secret, after creating it if there is none. Processes
// that race to create it all get the same one.
func EnsureSecret(path string) (Secret, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createSecret(path); err != nil {
			return Secret{}, fmt.Errorf("create the cluster secret: %w", err)
		}
	}
	return LoadSecret(path)
}

func createSecret(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".secret-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()

	if _, err := fmt.Fprintln(temp, *NewSecret().text); err != nil {
		return err
	}
	if err := temp.Sync(); err != nil {
		return err
	}
	// Unlike a rename, a link cannot replace a racing creator's secret.
	if err := os.Link(temp.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return statedir.SyncDir(dir)
}

// Key derives 32 bytes that tell nothing about the key for another purpose.
func (s Secret) Key(purpose string) []byte {
	key, err := hkdf.Key(sha256.New, []byte(*s.text), []byte("blockfs"), purpose, keySize)
	if err != nil {
		panic(err) // HKDF only rejects sizes, and ours are in range
	}
	return key
}
