project(
  'selfreid',
  'c',
  'cython',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=gnu11'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'src/selfreid',
  install_dir: py.get_install_dir(),
  exclude_directories: ['_kernels', '__pycache__'],
  install_tag: 'python-runtime',
)
configure_file(
  input: 'src/version.py.in',
  output: '_version.py',
  configuration: {'version': meson.project_version()},
  install_dir: py.get_install_dir() / 'selfreid',
  install_tag: 'python-runtime',
)
subdir('src/selfreid/_kernels')
