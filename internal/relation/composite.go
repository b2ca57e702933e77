package relation

import (
	"slices"
	"strings"

	"github.com/lockstep/lockstep/internal/rejects"
	"github.com/lockstep/lockstep/internal/sqlname"
	"github.com/lockstep/lockstep/record"
)

func (c *Codec) appendComposite(dst []byte, v *record.Value) ([]byte, error) {
	values, err := c.attributes(v)
	if err != nil {
		return nil, err
	}
	dst = append(dst, '(')
	for i, part := range c.parts {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = part.appendField(dst, &values[i]); err != nil {
			return nil, rejects.Within(sqlname.Spell(c.typ.Fields[i].Name), err)
		}
	}
	return append(dst, ')'), nil
}

// appendField appends a composite's attribute or a range's bound, where null is
// written as nothing.
func (c *Codec) appendField(dst []byte, v *record.Value) ([]byte, error) {
	if isNull(v) {
		return dst, nil
	}
	return c.appendPart(dst, v)
}

// attributes returns a value for each of the type's Fields.
func (c *Codec) attributes(v *record.Value) ([]record.Value, error) {
	values := make([]record.Value, len(c.parts))
	if v.Kind != record.Object {
		if v.Kind != record.String || !c.scanAttributes(values, v.Text) {
			return nil, c.mismatch(v, "an object, or a literal of all its attributes in parentheses")
		}
		return values, nil
	}
	for _, member := range v.Items {
		if member.Kind == record.Absent {
			continue
		}
		i := c.typ.attribute(member.Name)
		if i < 0 || values[i].Kind != record.Absent {
			return nil, record.Rejectf(InvalidValue, "the member %s has no attribute of its own in %s; "+
				"add one, or build the object in an expression", rejects.Excerpt(member.Name), c.typ.label())
		}
		values[i] = member
	}
	return values, nil
}

// attribute finds a member's attribute as a field finds its column: by its exact
// name, or else the only one that differs just in case and underscores.
func (t *Type) attribute(name string) int {
	if i := slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	alike := func(f Field) bool { return sqlname.FoldsAlike(f.Name, name) }
	i := slices.IndexFunc(t.Fields, alike)
	if slices.ContainsFunc(t.Fields[i+1:], alike) {
		return -1
	}
	return i
}

func (c *Codec) scanAttributes(values []record.Value, literal string) bool {
	s := literalScanner{strings.Trim(literal, spaces)}
	if !s.take("(") {
		return false
	}
	for i, part := range c.parts {
		if i > 0 && !s.take(",") {
			return false
		}
		v, ok := s.field(",)")
		if !ok {
			return false
		}
		values[i] = part.literalPart(v)
	}
	return s.rest == ")"
}
