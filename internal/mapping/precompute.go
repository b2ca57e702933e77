package mapping

import (
	"context"
	"slices"

	"github.com/lockstep/lockstep/record"
	"github.com/lockstep/lockstep/txsink/table"
)

// A pair is one value as the record has it, and as it is kept.
type pair struct{ original, redacted record.Value }

// precompute keeps the result of each expression that reads a token, and reports
// whether the record's rows need no more than that. rec is the redacted record.
func (r *redaction) precompute(ctx context.Context, rec *record.Record) (enough bool) {
	clear(r.Results)
	clear(r.Tokens)
	clear(r.shown)
	clear(r.read)
	r.kept.install(&r.redacted.message)
	r.redacted.message.reset(ctx, rec)
	r.original.spent, r.redacted.spent, r.redacted.scope.Record = 0, 0, rec
	if r.original.readChange() != nil || r.redacted.readChange() != nil {
		return len(r.tokens) == 0
	}
	enough = r.precomputeRow(pair{r.original.change.row, r.redacted.change.row})

	// A delete or a change of key evaluates the expressions over these too.
	if r.original.change.kind == update {
		r.precomputeRow(pair{r.original.change.before, r.redacted.change.before})
	}
	if r.Key != nil && r.Key.Value.Kind == record.Object {
		key, _ := r.original.message.keyAs(true) // It has been decoded.
		r.precomputeRow(pair{*key, r.Key.Value})
	}
	// All that a tombstone has is its key.
	return enough && (rec.Value != nil || r.Key == nil || len(r.Results) > 0)
}

func (r *redaction) precomputeRow(row pair) (enough bool) {
	r.original.scope.Value, r.redacted.scope.Value = row.original, row.redacted
	enough, taken := true, false
	for _, e := range r.entries {
		items := []pair{row}
		if e.each != nil {
			var ok bool
			items, ok = r.items(e)
			enough = enough && ok
		}
		passedOver := e.spec.Otherwise && taken
		for i, item := range items {
			r.original.scope.Item, r.original.scope.Index = item.original, i
			r.redacted.scope.Item, r.redacted.scope.Index = item.redacted, i
			// An entry that declines the record may be mended to take it, so has its results kept too.
			ok := r.precomputeEntry(e, item.redacted)
			if passes, err := r.original.passes(e); (passes || err != nil) && !passedOver {
				enough, taken = enough && ok, true
			}
		}
	}
	return enough
}

func (r *redaction) items(e *entry) (items []pair, ok bool) {
	array, ok := r.eval(e, e.each)
	if array.original.Kind != record.Array || len(array.original.Items) != len(array.redacted.Items) {
		return nil, ok && !hasToken(array.redacted)
	}
	for i := range array.original.Items {
		items = append(items, pair{array.original.Items[i], array.redacted.Items[i]})
	}
	return items, ok
}

// precomputeEntry is for one row of an entry. object is the value or the item in scope.
func (r *redaction) precomputeEntry(e *entry, object record.Value) (enough bool) {
	enough = true
	for _, f := range e.formulas() {
		if f == e.each {
			continue
		}
		result, ok := r.eval(e, f)
		toObject, filtered := e.excludesWithin(f)
		switch {
		case f == e.from:
			object = result.redacted
		case filtered:
			fields := newMatcher(e)
			ok = ok && !hasToken(fields.withoutExcluded(result.redacted, toObject))
		default:
			ok = ok && !hasToken(result.redacted)
		}
		enough = enough && ok
	}
	return enough && !r.storesToken(e, object)
}

// storesToken reports whether a table takes a hidden field of object as it is.
func (r *redaction) storesToken(e *entry, object record.Value) bool {
	if !e.matches || object.Kind != record.Object {
		return e.matches && hasToken(object) && !e.stores(e.object)
	}
	for _, b := range r.bindings {
		for _, field := range object.Items {
			if b.entry != e || !hasToken(field) {
				continue
			}
			if role := b.fields.lookUp(field.Name); role >= 0 || role == unknownField && (b.into >= 0 || b.unknown == table.AddColumn) {
				return true
			}
		}
	}
	return false
}

// eval evaluates f, and keeps its result if it reads a token. It reports false
// if a retry will lack that result.
func (r *redaction) eval(e *entry, f *formula) (result pair, ok bool) {
	if err := r.redacted.prepare(e, f); err != nil {
		return result, r.Key == nil && r.redacted.spent <= maxRecordCost
	}
	takenApart := f == e.from || f == e.each
	evalIn := func(m *Mapper) (record.Value, error) {
		if takenApart {
			return m.evalParsed(e, f)
		}
		return m.eval(e, f)
	}
	var err error
	result.original, err = evalIn(r.original)
	inputs := f.inputs(&r.redacted.scope)
	r.redacted.spent += len(inputs)
	if inputs == nil {
		result.redacted, _ = evalIn(r.redacted) // If it fails, that is the record's own fault.
		return result, true
	}
	tokens := tokenPattern.FindAllString(string(inputs), -1)
	for _, token := range tokens {
		r.read[token] = true
	}
	result.redacted = detached(result.original)
	switch {
	case err != nil:
		return pair{}, false
	case takenApart:
		r.hideInResult(&result.redacted, e.rootOf(f))
	case len(f.conceals) > 0:
		r.showInPlace(result.redacted, tokens)
	case f != e.nameFrom && quotes(result.redacted, r.wholes):
		return pair{}, false
	}
	r.Results[f.call(inputs)] = result.redacted
	return result, true
}

// hideInResult is for what a from or an each made of hidden values. It may have
// moved any secret, so each is also sought by its name alone.
func (r *redaction) hideInResult(result *record.Value, root string) {
	for _, s := range r.secrets {
		if s.root == root && root != "value" && root != "key" {
			r.hideIn(result, s)
		} else if len(s.fields) > 0 && !s.carrier {
			r.hide(result, secret{fields: s.fields[len(s.fields)-1:]}, false)
		}
	}
	walk(result, func(v *record.Value) {
		if v.Kind == record.String && r.leaves[lowerText(*v)] {
			r.hide(v, secret{}, true)
		}
	})
}

// showInPlace lets a mask or a hash be shown for the one token that it was made of, unless another is.
func (r *redaction) showInPlace(result record.Value, tokens []string) {
	tokens = slices.Compact(tokens)
	if result.Kind == record.String && len(tokens) == 1 && r.Tokens[result.Text] == "" && r.shown[tokens[0]] == "" {
		r.Tokens[result.Text], r.shown[tokens[0]] = tokens[0], result.Text
	}
}
