// Package fault adds the place and a likely cause to a record's rejection.
package fault

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// ByteOrderMark is UTF-8's, which Windows programs put before text.
const ByteOrderMark = "\ufeff"

// maxDetail is the length at which a detail takes no more places.
const maxDetail = 500

// Within is [rejects.Within] for a name that comes from the record, and so may
// be of any length and at any depth, and stays out of the reject's Place.
func Within(name string, err error) error {
	if reject, ok := errors.AsType[*record.Reject](err); ok && len(reject.Detail) < maxDetail {
		return &record.Reject{Code: reject.Code, Detail: fmt.Sprintf("%.64s: %s", name, reject.Detail)}
	}
	return err
}

// Explain adds to a [record.Reject] what data looks like, if that is something
// other than UTF-8 text. setting is the one that chose the format. It never
// decides how a record is read.
func Explain(err error, data []byte, setting string) error {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch foreign := ForeignFraming(data); {
	case foreign != "":
		return rejects.Within(foreign, err)
	case starts("\xff\xfe"), starts("\xfe\xff"), IsUTF16(data):
		return rejects.Within("this looks like UTF-16; have the producer write UTF-8", err)
	case len(data) >= 5 && starts("\x00\x00"):
		return rejects.Within("this looks like a schema registry's framing; set `"+setting+": registry`", err)
	case starts("Obj\x01"):
		return rejects.Within("this looks like an Avro container file; have the producer write one bare datum a record", err)
	case starts("\x1f\x8b"):
		return rejects.Within("this looks like gzip; have the producer use Kafka's own compression instead", err)
	}
	return err
}

// ApicurioRemedy has Apicurio's serializers write Confluent's framing.
const ApicurioRemedy = "only Confluent's is read, so have the producer write a 4-byte content id at the start " +
	"(in Apicurio 2, as-confluent=true, use-id=contentId and headers.enabled=false), and use the format registry with /apis/ccompat/v7"

// ForeignFraming names the framing of a registry other than Confluent's, and
// the remedy, if data starts so.
func ForeignFraming(data []byte) string {
	const noID = "\x00\x00\x00\x00"
	switch text := valuetext.Borrow(data); {
	case len(text) >= 9 && text[:5] == "\x00"+noID && text[5:9] != noID:
		return "this looks like Apicurio's framing, with an 8-byte id; " + ApicurioRemedy
	case len(text) >= 18 && (text[:2] == "\x03\x00" || text[:2] == "\x03\x05"):
		return "this looks like AWS Glue's framing; only Confluent's is read, so have the producer use Confluent's serializer, " +
			"or write JSON"
	}
	return ""
}

// IsUTF16 reports whether data starts with ASCII in 16-bit units, which is also
// valid UTF-8.
func IsUTF16(data []byte) bool {
	return len(data) >= 4 && (data[0] == 0) != (data[1] == 0) &&
		(data[0] == 0) == (data[2] == 0) && (data[1] == 0) == (data[3] == 0)
}
