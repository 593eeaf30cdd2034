package wrappers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"pinch/internal/lang/value"
	"pinch/internal/salt/nested"
)

const (
	messageBegin = "-----BEGIN PGP MESSAGE-----"
	messageEnd   = "-----END PGP MESSAGE-----"
)

// Decrypt is the gpg renderer: it replaces each PGP message in data with its content.
func (p *Pillar) Decrypt(ctx context.Context, data value.Value) (value.Value, error) {
	return p.decrypt(ctx, data, nil)
}

// decrypt changes lists and dicts in place. path is for messages.
func (p *Pillar) decrypt(ctx context.Context, data value.Value, path []string) (_ value.Value, err error) {
	if len(path) > value.MaxDepth {
		return nil, value.ErrTooDeep
	}
	switch data := data.(type) {
	case string:
		return p.decryptText(ctx, data, path)
	case *value.List:
		for i := 0; i < len(data.Items) && err == nil; i++ {
			data.Items[i], err = p.decrypt(ctx, data.Items[i], append(path, fmt.Sprint(i)))
		}
	case *value.Dict:
		for key, v := range data.All() {
			if v, err = p.decrypt(ctx, v, append(path, value.Str(key))); err != nil {
				break
			}
			data.SetAtLine(key, v, data.Line(key))
		}
	}
	return data, err
}

func (p *Pillar) decryptText(ctx context.Context, text string, path []string) (value.Value, error) {
	parts := strings.Split(text, messageBegin)
	if len(parts) == 1 {
		return text, nil
	}
	result := parts[0]
	for _, part := range parts[1:] {
		body, after, whole := strings.Cut(part, messageEnd)
		if !whole && strings.TrimSpace(body) == "" {
			result += messageBegin + part
			continue
		}
		// A message may be written on one line, with \n for its line breaks.
		message := messageBegin + strings.ReplaceAll(body, `\n`, "\n") + messageEnd
		plain, err := p.keys.Decrypt(ctx, message)
		if err != nil {
			err = fmt.Errorf("could not decrypt %s: %w", cmp.Or(strings.Join(path, ":"), "a message"), err)
			if p.options.MustDecrypt {
				return nil, err
			}
			p.log.Warn(err.Error())
			plain = message
		} else {
			p.secrets.Add(plain)
		}
		result += plain + after
	}
	if result = strings.TrimRight(result, "\n"); !utf8.ValidString(result) {
		return value.Bytes(result), nil
	}
	return result, nil
}

// hideValues is for a file that was decrypted before it was parsed, as under
// #!gpg|yaml. A value that the file does not show came out of a message.
func (p *Pillar) hideValues(data value.Value, file string, depth int) {
	items, isList := value.Items(data)
	if dict, ok := data.(*value.Dict); ok {
		items, isList = dict.Values(), true
	}
	_, isBool := data.(bool)
	mayBeSecret := !isList && !isBool && data != nil
	if mayBeSecret && !strings.Contains(file, value.Str(data)) {
		p.secrets.Add(value.Str(data))
	}
	for _, item := range items {
		if depth < value.MaxDepth {
			p.hideValues(item, file, depth+1)
		}
	}
}

// decryptKeys decrypts the parts of a finished pillar that decrypt_pillar names.
func (r *pillarRun) decryptKeys(ctx context.Context, pillar *value.Dict) *value.Dict {
	all := r.merger(pillar)
	renderers := value.NewDict()
	for _, item := range value.OneOrMany(r.options.DecryptKeys) {
		if pairs, ok := item.(*value.Dict); ok {
			renderers.Update(pairs)
		} else {
			renderers.Set(value.Str(item), nil)
		}
	}
	delimiter := cmp.Or(r.options.DecryptDelimiter, nested.DefaultDelimiter)
	for _, key := range renderers.Keys() {
		path := strings.Split(value.Str(key), delimiter)
		parent, last := all.Writable(path[:len(path)-1]), path[len(path)-1]
		if parent.At(last) == nil {
			continue
		}
		name := cmp.Or(renderers.StringAt(key), r.options.DecryptDefault)
		err := fmt.Errorf("'%s' is not a valid decryption renderer", name)
		if name == "gpg" && slices.Contains(r.options.DecryptRenderers, name) {
			var plain value.Value
			plain, err = r.decrypt(ctx, value.DeepCopy(parent.At(last)), path)
			parent.Set(last, plain)
		}
		if err != nil {
			failed := fmt.Sprintf("Failed to decrypt pillar key '%s'", value.Str(key))
			r.fail(failed+".", fmt.Errorf("%s: %w", failed, err))
		}
	}
	return all.Result()
}
