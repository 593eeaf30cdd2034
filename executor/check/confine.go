package check

import (
	"context"
	"slices"
	"strings"

	"pinch/executor/internal/core/fileclient"
	"pinch/executor/internal/core/host"
	"pinch/internal/base/offline"
	"pinch/internal/lang/value"
	"pinch/internal/salt/bind"
	"pinch/internal/salt/render"
)

// pure are the functions whose answer comes from their arguments, grains, pillar, opts and the listing of the tree.
const pure = `config.backup_mode config.dot_vals config.get config.items config.manage_mode config.merge config.option config.valid_fileproto
cp.envs cp.list_master cp.list_master_dirs cp.list_master_symlinks cp.list_states
defaults.deepcopy defaults.get defaults.merge defaults.update file.basename file.dirname file.join file.normpath file.pardir
grains.equals grains.fetch grains.filter_by grains.get grains.has_value grains.item grains.items grains.ls
hashutil.base64_b64decode hashutil.base64_b64encode hashutil.base64_decodestring hashutil.base64_encodestring hashutil.digest
hashutil.github_signature hashutil.hmac_compute hashutil.hmac_signature hashutil.md5_digest hashutil.sha256_digest hashutil.sha512_digest
log.critical log.debug log.error log.exception log.info log.warning
match.compound match.filter_by match.glob match.grain match.grain_pcre match.ifelse match.ipcidr match.list match.pcre match.pillar
match.pillar_pcre match.search_by network.calc_net network.convert_cidr network.ip_in_subnet network.is_loopback network.is_private
pillar.data pillar.fetch pillar.file_exists pillar.filter_by pillar.get pillar.item pillar.items pillar.keys pillar.ls pillar.obfuscate pillar.raw
random.get_str random.hash random.rand_int random.sample random.seed random.shadow_hash random.shuffle random.str_encode
slsutil.banner slsutil.boolstr slsutil.deserialize slsutil.dir_exists slsutil.file_exists slsutil.findup slsutil.merge slsutil.merge_all
slsutil.path_exists slsutil.serialize slsutil.update sys.list_functions sys.list_modules sys.list_state_functions sys.list_state_modules
salt_version.equal salt_version.get_release_number salt_version.greater_than salt_version.less_than
test.echo test.false test.ping test.true test.version`

// readers are pure as long as their path is in the tree.
var readers = []string{"slsutil.renderer", "cp.get_file_str"}

// Confine changes a renderer from executor.Embedding so that only pure functions
// run, and nothing is cached. Any other function gives offline.ErrNeedsHost.
func Confine(r *render.Renderer) {
	h := hostOf(r)
	h.Strict = true // A check names what a run would only warn of.
	confined := host.Table{}
	for name := range h.Functions {
		confined[name] = guard{}
	}
	for name := range strings.FieldsSeq(pure) {
		if function := h.Functions[name]; function != nil {
			confined[name] = function
		}
	}
	for _, name := range readers {
		confined[name] = guard{reader: h.Functions[name]}
	}
	h.Functions, h.Files = confined, fileclient.New(h.Controller, "", h.Opts)
	r.Files = h.Files
}

func hostOf(r *render.Renderer) *host.Host { return r.Functions.(*host.Host) }

// A guard stands in for a function that could touch a host.
type guard struct {
	Positional []value.Value `arg:"*args"`
	Keywords   *value.Dict   `arg:"**kwargs"`
	reader     host.Function
}

func (g guard) Run(ctx context.Context, h *host.Host) (value.Value, error) {
	outside := func(path value.Value) bool { return path != nil && !strings.HasPrefix(value.Str(path), "salt://") }
	if g.reader == nil || outside(g.Keywords.At("path")) || slices.ContainsFunc(g.Positional[:min(1, len(g.Positional))], outside) {
		return nil, offline.ErrNeedsHost
	}
	reader, err := bind.Strict(g.reader, value.Args{Positional: g.Positional, Keywords: g.Keywords})
	if err != nil {
		return nil, err
	}
	return reader.Run(ctx, h)
}
