kernels = ['resize', 'cells', 'bands', 'project', 'distance', 'scan', 'rank', 'light', 'follow']

levels = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  levels += {'v3': ['-march=x86-64-v3']}
  levels += {'avx512': ['-march=x86-64-v4', '-mavx512vnni', '-mavx512vbmi']}
elif host_machine.cpu_family() == 'aarch64'
  levels += {'dotprod': ['-march=armv8.2-a+dotprod']}
endif

checked = get_option('boundscheck') ? 'True' : 'False'
directives = [
  '-3',
  '-I' + meson.project_source_root() / 'src',
  '-Xboundscheck=' + checked,
  '-Xinitializedcheck=' + checked,
  '-Xwraparound=False',
  '-Xcdivision=True',
  '-Xauto_pickle=False',
  '-Xbinding=False',
]
# Contraction is off so that a sum rounds the same wherever it is inlined; `fma` asks for it.
c_args = ['-fno-math-errno', '-ffp-contract=off', '-Wno-psabi']
# Cython returns an unset struct along with an exception, and emits helpers that it never calls.
c_args += '-Wno-unused-function'
c_args += meson.get_compiler('c').get_supported_arguments('-Wno-maybe-uninitialized')
c_args += '-DNPY_NO_DEPRECATED_API=NPY_1_25_API_VERSION'

modules = {'cpu': ['cpu', []]}
foreach kernel : kernels
  foreach level, flags : levels
    modules += {kernel + '_' + level: [kernel, flags]}
  endforeach
  py.install_sources(kernel + '.pyi', subdir: 'selfreid/_kernels')
endforeach

foreach name, module : modules
  py.extension_module(
    name,
    module[0] + '.pyx',
    cython_args: directives + ['--module-name', 'selfreid._kernels.' + name],
    c_args: c_args + module[1],
    dependencies: dependency('numpy'),
    limited_api: '3.10',
    install: true,
    subdir: 'selfreid/_kernels',
  )
endforeach

py.install_sources('__init__.py', 'cpu.pyi', subdir: 'selfreid/_kernels')
