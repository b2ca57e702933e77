package relation

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

// maxDimensions is the most that a Postgres array has.
const maxDimensions = 6

func (c *Codec) appendArray(dst []byte, v *record.Value) ([]byte, error) {
	array, ok := *v, v.Kind == record.Array
	element := c.parts[0]
	// Where an element can itself be a JSON array, nesting adds no dimension.
	nests := !slices.Contains([]family{jsonFamily, vectorFamily, arrayFamily, multirangeFamily}, element.family)
	if v.Kind == record.String {
		bounds := arrayBounds.FindString(v.Text)
		s := literalScanner{v.Text[len(bounds):]}
		array, ok = s.array(element, 1)
		dst, ok, nests = append(dst, bounds...), ok && s.rest == "", true
	}
	if !ok {
		return nil, c.mismatch(v, `an array, or a literal such as {a,b}`)
	}
	shape := []int{len(array.Items)}
	for items := array.Items; nests && len(items) > 0 && items[0].Kind == record.Array; items = items[0].Items {
		shape = append(shape, len(items[0].Items))
	}
	if len(shape) > maxDimensions {
		return nil, c.irregular(v)
	}
	return c.appendDimension(dst, &array, shape, nests)
}

// appendDimension writes an array whose length, and those of the arrays within
// it, must be as shape says.
func (c *Codec) appendDimension(dst []byte, array *record.Value, shape []int, nests bool) ([]byte, error) {
	element := c.parts[0]
	dst = append(dst, '{')
	for i := range array.Items {
		if i > 0 {
			dst = append(dst, element.typ.Delimiter...)
		}
		var err error
		switch item := &array.Items[i]; {
		case len(shape) > 1 && item.Kind == record.Array && len(item.Items) == shape[1] && shape[1] > 0:
			dst, err = c.appendDimension(dst, item, shape[1:], nests)
		case len(shape) > 1 || nests && item.Kind == record.Array:
			err = c.irregular(item)
		case isNull(item):
			dst = append(dst, "NULL"...)
		default:
			dst, err = element.appendPart(dst, item)
		}
		if err != nil {
			return nil, rejects.Within("element "+strconv.Itoa(i), err)
		}
	}
	return append(dst, '}'), nil
}

func (c *Codec) irregular(v *record.Value) error {
	return c.mismatch(v, "only arrays that are rectangular, with at most 6 dimensions and no empty inner one; jsonb takes any")
}

// arrayBounds matches the start of an array that does not count from 1, as in
// [0:1]={a,b}. The server checks the bounds against the elements.
var arrayBounds = regexp.MustCompile(`^(?:\[-?\d{1,9}:-?\d{1,9}\]){1,6}=`)

// array reads a literal, and the space around it.
func (s *literalScanner) array(element *Codec, dimension int) (array record.Value, ok bool) {
	array.Kind = record.Array
	ok = dimension <= maxDimensions && s.list(element.typ.Delimiter, func() (ok bool) {
		var item record.Value
		s.skipSpace()
		if strings.HasPrefix(s.rest, "{") {
			item, ok = s.array(element, dimension+1)
		} else {
			item, ok = s.element(element.typ.Delimiter)
		}
		array.Items = append(array.Items, element.literalPart(item))
		return ok
	})
	return array, ok
}

// element reads one element, which is quoted wholly or not at all, and the
// space after it.
func (s *literalScanner) element(delimiter string) (v record.Value, ok bool) {
	stops, quoted := `"{}`+delimiter, s.take(`"`)
	if quoted {
		stops = `"`
	}
	var text []byte
	end, escaped := 0, 0
	for ; end < len(s.rest) && strings.IndexByte(stops, s.rest[end]) < 0; end++ {
		if s.rest[end] == '\\' && end+1 < len(s.rest) {
			end, escaped = end+1, len(text)+1
		}
		text = append(text, s.rest[end])
	}
	s.rest = s.rest[end:]
	v = record.StringValue(valuetext.Borrow(text))
	if quoted {
		ok = s.take(`"`)
		s.skipSpace()
		return v, ok
	}
	v.Text = v.Text[:max(escaped, len(strings.TrimRight(v.Text, spaces)))]
	if escaped == 0 && strings.EqualFold(v.Text, "null") {
		return record.NullValue(), true
	}
	return v, v.Text != ""
}
