package master

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/s2"

	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

func (s *Server) sendBackup(conn *wire.Conn) error {
	l, err := s.leader()
	if err != nil {
		return conn.SendError(err)
	}
	var backup bytes.Buffer
	packer := s2.NewWriter(&backup)
	if err := errors.Join(l.term.catalog.Snapshot().Encode(packer), packer.Close()); err != nil {
		return conn.SendError(err)
	}
	if err := wire.Send(conn, backup.Len()); err != nil {
		return err
	}
	_, err = conn.Write(backup.Bytes())
	return err
}

// ReadBackup returns the catalog in a backup.
func ReadBackup(backup io.Reader) (*catalog.Catalog, error) {
	c := catalog.New()
	if err := c.Restore(s2.NewReader(backup)); err != nil {
		return nil, fmt.Errorf("it is not a whole backup of a catalog: %w", err)
	}
	return c, nil
}
