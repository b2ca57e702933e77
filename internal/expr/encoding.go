package expr

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json/jsontext"
	"errors"
	"strings"

	"github.com/lockstep/lockstep/internal/decode/json"
	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func encodingFunctions() map[string]function {
	const data = texts | binaries
	encoder := func(encode func(dst, src []byte) []byte) function {
		return function{takes: takes(data), gives: texts, run: func(s *Scope, args arguments) (*record.Value, error) {
			return s.keep(record.String, encode(s.buffer[:0], []byte(args[0].Text))), s.charge(2 * len(args[0].Text))
		}}
	}
	return map[string]function{
		"to_base64":   encoder(base64.StdEncoding.AppendEncode),
		"to_hex":      encoder(hex.AppendEncode),
		"from_base64": {takes: takes(texts), gives: binaries, run: fromBase64},
		"from_hex":    {takes: takes(texts), gives: binaries, run: fromHex},
		"sha256":      {takes: takes(data), gives: texts, conceals: true, run: digest},
		"hmac_sha256": {takes: takes(data, data), gives: texts, conceals: true, prepare: reading(1, secretKey, keyedDigest)},
		"to_json":     {takes: takes(anything), gives: texts, run: toJSON},
		"from_json": {takes: takes(data | documents), gives: anything, run: func(s *Scope, args arguments) (*record.Value, error) {
			return s.parseJSON(args[0].Text)
		}},
	}
}

func fromBase64(s *Scope, args arguments) (*record.Value, error) {
	data, ok := valuetext.AppendFromBase64(s.buffer[:0], args[0].Text)
	if !ok {
		return nil, rejectf("%s is not base64", rejects.Excerpt(args[0].Text))
	}
	return s.keep(record.Bytes, data), nil
}

func fromHex(s *Scope, args arguments) (*record.Value, error) {
	data, err := hex.AppendDecode(s.buffer[:0], []byte(args[0].Text))
	if err != nil {
		return nil, rejectf("%s is not pairs of hexadecimal digits", rejects.Excerpt(args[0].Text))
	}
	return s.keep(record.Bytes, data), nil
}

func digest(s *Scope, args arguments) (*record.Value, error) {
	sum := sha256.Sum256([]byte(args[0].Text))
	return s.keep(record.String, hex.AppendEncode(s.buffer[:0], sum[:])), nil
}

// secretKey refuses an empty key, which a variable that is set to nothing would give.
func secretKey(_ *Scope, v *record.Value) ([]byte, error) {
	if v.Text == "" {
		return nil, rejectf("the key is empty, so anyone could compute the same digests")
	}
	return []byte(v.Text), nil
}

func keyedDigest(s *Scope, args arguments, key []byte) (*record.Value, error) {
	const hmacCost = 1024
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(args[0].Text))
	return s.keep(record.String, hex.AppendEncode(s.buffer[:0], mac.Sum(nil))), s.charge(hmacCost)
}

func toJSON(s *Scope, args arguments) (*record.Value, error) {
	if err := s.weigh(args[0]); err != nil {
		return nil, err
	}
	if !valuetext.EveryDocument(args[0], isDocument) {
		return nil, rejectf("a JSON document in the value is malformed; correct the producer")
	}
	text := valuetext.AppendJSON(s.buffer[:0], *args[0])
	return s.keep(record.String, text), s.charge(len(text))
}

func isDocument(text string) bool {
	return jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true))
}

func (s *Scope) parseJSON(text string) (*record.Value, error) {
	const parserCost = 4096
	mostValues := strings.Count(text, ",") + strings.Count(text, "[") + strings.Count(text, "{")
	if err := s.charge(parserCost + 2*len(text) + 2*valueCost*mostValues); err != nil {
		return nil, err
	}
	v, err := json.Parse(text)
	if reject, ok := errors.AsType[*record.Reject](err); ok {
		return nil, rejectf("%s", reject.Detail)
	}
	return s.hold(v), err
}
