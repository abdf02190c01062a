package catalog

import (
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// DecodeMsgpack refuses an operation that has an unknown field, at any depth.
// Applied without that field, it would make another catalog than its author's.
func (op *Op) DecodeMsgpack(d *msgpack.Decoder) error {
	type plain Op // has no methods, so decoding it does not come back here
	d.DisallowUnknownFields(true)
	defer d.DisallowUnknownFields(false)
	if err := d.Decode((*plain)(op)); err != nil {
		return fmt.Errorf("the operation is damaged, or unknown to this blockfs: %w", err)
	}
	return nil
}
